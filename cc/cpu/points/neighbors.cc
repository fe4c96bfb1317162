// Queries are sorted along a curve too, so that each vector of them lies close together.
#include "cc/core/points/neighbors.h"

#include "cc/core/exact_floats.h"
#include "cc/cpu/points/point_trees.h"
#include "cc/cpu/simd/neighbors.h"

namespace tfso::cpu {
namespace {

// Without a tree, so many groups take turns at a block of points while it is in the cache.
constexpr int kGroupsAtOnce = 8;
constexpr int64_t kBlockBytes = 16 << 10;

// One thread's memory.
class Searcher {
 public:
  Searcher(Device& device, const NeighborsArgs& args)
      : args_(args),
        axes_(Max(args.points.axes, kTreeAxes)),
        most_groups_(axes_ > kTreeAxes ? kGroupsAtOnce : 1),
        coordinates_(device.Scratch<double>(axes_, most_groups_ * simd_.lanes)),
        best_(device.Scratch<double>(2 * args.k, most_groups_ * simd_.lanes)) {}

  void Search(const PointTree& tree, const CurvePoint* queries, int64_t count) const {
    const int64_t at_once = most_groups_ * simd_.lanes;
    for (int64_t first = 0; first < count; first += at_once) {
      SearchTogether(tree, queries + first, Min(at_once, count - first));
    }
  }

 private:
  void SearchTogether(const PointTree& tree, const CurvePoint* queries, int64_t count) const {
    const int lanes = simd_.lanes;
    const int group_count = int(count + lanes - 1) / lanes;
    QueryGroup groups[kGroupsAtOnce];
    for (int g = 0; g < group_count; ++g) {
      double* coordinates = coordinates_ + g * axes_ * lanes;
      for (int lane = 0; lane < lanes; ++lane) {
        // Spare lanes repeat the last query, and so ask for nothing more.
        const int64_t row = queries[Min(g * lanes + lane, count - 1)].row;
        for (int64_t a = 0; a < axes_; ++a) {
          coordinates[a * lanes + lane] = PaddedAt(args_.queries, row, a);
        }
      }
      PrefetchResults(queries + g * lanes, Min(lanes, count - g * lanes));
      groups[g] = {coordinates, args_.k, best_ + g * 2 * args_.k * lanes, 0};
      simd_.start(groups[g], args_.squared_radius);
    }

    if (tree.blocks) {
      double homes[kMostQueryLanes];
      for (int lane = 0; lane < lanes; ++lane) {
        homes[lane] =
            double(Min(queries[Min(lane, count - 1)].key / kLeafPoints, tree.full_leaves - 1));
      }
      if (tree.full_leaves > 0) simd_.search_tree(groups[0], tree, homes);
    } else {
      const int64_t block = Max(1, kBlockBytes / (axes_ * kLeafPoints * sizeof(double)));
      for (int64_t leaf = 0; leaf < tree.full_leaves; leaf += block) {
        for (int g = 0; g < group_count; ++g) {
          simd_.search_leaves(groups[g], tree, leaf, Min(tree.full_leaves, leaf + block));
        }
      }
    }

    for (int g = 0; g < group_count; ++g) {
      simd_.finish(groups[g]);
      Write(groups[g], queries + g * lanes, Min(lanes, count - g * lanes));
    }
  }

  // Their rows lie anywhere, and can arrive during the search.
  void PrefetchResults(const CurvePoint* queries, int64_t count) const {
    const int64_t size = args_.points.is_float64 ? sizeof(double) : sizeof(float);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t start = queries[i].row * args_.k;
      for (int64_t at = start; at < start + Min(args_.k, 32); at += 8) {
        __builtin_prefetch(args_.indices + at, 1);
        __builtin_prefetch(static_cast<char*>(args_.distances) + at * size, 1);
      }
    }
  }

  void Write(const QueryGroup& group, const CurvePoint* queries, int64_t count) const {
    const NeighborsArgs args = args_;
    const int64_t lanes = simd_.lanes;
    for (int64_t lane = 0; lane < count; ++lane) {
      const int64_t row = queries[lane].row;
      const double* entry = group.best + lane;
      for (int64_t rank = 0; rank < args.k; ++rank, entry += 2 * lanes) {
        args.Write(row, rank, int64_t(entry[lanes]), entry[0]);
      }
    }
  }

  const NeighborLoops& simd_ = NeighborLoops::Get();
  const NeighborsArgs args_;
  const int64_t axes_;
  const int most_groups_;
  double* const coordinates_;
  double* const best_;
};

void WritePadding(Device& device, const NeighborsArgs& args, const SortedClouds& queries) {
  ForSamples(device, args.queries, [&](int64_t sample) {
    const int64_t begin = args.queries.Begin(sample), end = args.queries.Begin(sample + 1);
    if (queries.real_counts[sample] == end - begin) return;
    for (int64_t row = begin; row < end; ++row) {
      if (args.queries.IsReal(row)) continue;
      for (int64_t rank = 0; rank < args.k; ++rank) args.Write(row, rank, kNoNeighbor, 0);
    }
  });
}

}  // namespace

void NearestNeighbors(Device& device, const NeighborsArgs& args) {
  const ExactFloats exact;  // As on a GPU.
  const SortedJointly sorted = SortAlongCurve(device, args.ToSort());
  const SortedClouds& queries = args.are_the_same ? sorted.points : sorted.queries;
  const std::vector<PointTree> trees = BuildTrees(device, sorted.points);
  WritePadding(device, args, queries);

  const Pieces pieces(queries, args.points.axes > kTreeAxes ? 64 : 256);
  std::vector<Searcher> searchers;
  for (int i = 0; i < device.Workers(pieces.tasks()); ++i) searchers.emplace_back(device, args);
  pieces.Run(device, [&](Piece piece, int worker) {
    searchers[worker].Search(trees[piece.sample], queries.Of(piece.sample) + piece.begin,
                             piece.end - piece.begin);
  });
}

}  // namespace tfso::cpu
