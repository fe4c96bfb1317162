// Each step depends on the last, so one thread takes a whole sample.
#include "cc/core/points/farthest_points.h"

#include "cc/core/exact_floats.h"
#include "cc/cpu/points/point_trees.h"
#include "cc/cpu/simd/farthest_points.h"

namespace tfso::cpu {
namespace {

// Before any point is taken, all are infinitely far.
void Start(const Sampling& sampling, int64_t real_count) {
  const PointTree& tree = sampling.tree;
  std::fill_n(sampling.distances, real_count, INFINITY);
  std::fill(sampling.distances + real_count, sampling.distances + tree.full_leaves * kLeafPoints,
            -1);
  if (!tree.blocks) return;
  const auto start = [&](int64_t node, double index) {
    FarthestOfBlock& block = sampling.farthest[node / kBlockNodes];
    block.distance[node % kBlockNodes] = index < INFINITY ? INFINITY : -1;
    block.index[node % kBlockNodes] = index;
  };
  // Some nodes of the first block are in no level.
  for (int64_t node = 0; node < kBlockNodes; ++node) start(node, INFINITY);
  for (int64_t first = tree.leaves; first > 0; first /= kBlockNodes) {
    for (int64_t node = first; node < 2 * first; ++node) {
      start(node, tree.blocks[node / kBlockNodes].least_index[node % kBlockNodes]);
    }
  }
}

// Once every other point equals a taken one, all tie.
void TakeRestInOrder(const Clouds& clouds, int64_t sample, int64_t taken, int64_t count,
                     int64_t* indices) {
  const int64_t begin = clouds.Begin(sample), length = clouds.Begin(sample + 1) - begin;
  std::vector<bool> is_taken(length);
  for (int64_t i = 0; i < taken; ++i) is_taken[indices[i]] = true;
  for (int64_t index = 0; index < length && taken < count; ++index) {
    if (!is_taken[index] && clouds.IsReal(begin + index)) indices[taken++] = index;
  }
}

// The sample has at least `count` real points.
void TakePoints(const Clouds& clouds, int64_t sample, const Sampling& sampling, int64_t count,
                double* coordinates, int64_t* indices) {
  const FarthestLoops& simd = FarthestLoops::Get();
  const int64_t begin = clouds.Begin(sample);
  indices[0] = 0;
  while (!clouds.IsReal(begin + indices[0])) ++indices[0];
  for (int64_t taken = 1; taken < count; ++taken) {
    for (int64_t a = 0; a < sampling.tree.axes; ++a) {
      coordinates[a] = PaddedAt(clouds, begin + indices[taken - 1], a);
    }
    const Farthest farthest = simd.take(sampling, coordinates);
    if (farthest.distance == 0) return TakeRestInOrder(clouds, sample, taken, count, indices);
    indices[taken] = int64_t(farthest.index);
  }
}

}  // namespace

void FarthestPoints(Device& device, const Clouds& clouds, int64_t count, int64_t* indices) {
  std::fill_n(indices, clouds.samples * count, -1);
  if (clouds.count == 0) return;
  const ExactFloats exact;  // As on a GPU.
  const SortedClouds sorted = SortAlongCurve(device, WithoutQueries(clouds)).points;
  const std::vector<PointTree> trees = BuildTrees(device, sorted);

  const int64_t most = *std::max_element(sorted.real_counts, sorted.real_counts + clouds.samples);
  const Pieces samples(sorted, Max(most, 256));
  struct Memory {
    double *coordinates, *distances;
    FarthestOfBlock* farthest;
  };
  std::vector<Memory> memories;
  for (int i = 0; i < device.Workers(samples.tasks()); ++i) {
    // A tree has fewer than twice the leaves that it needs, and twice as many nodes as leaves.
    const int64_t leaves = CeilDiv(most, kLeafPoints);
    memories.push_back({device.Scratch<double>(trees[0].axes),
                        device.Scratch<double>(leaves, kLeafPoints),
                        device.Scratch<FarthestOfBlock>(CeilDiv(4 * leaves, kBlockNodes))});
  }
  samples.Run(device, [&](Piece piece, int worker) {
    const Memory& own = memories[worker];
    const Sampling sampling{trees[piece.sample], own.distances, own.farthest};
    Start(sampling, piece.end);
    TakePoints(clouds, piece.sample, sampling, Min(count, piece.end), own.coordinates,
               indices + piece.sample * count);
  });
}

}  // namespace tfso::cpu
