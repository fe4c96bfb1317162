#include "cc/cpu/points/point_trees.h"

namespace tfso::cpu {
namespace {

int64_t BlocksFor(int64_t leaves) { return CeilDiv(2 * leaves, kBlockNodes); }

struct Box {
  double low[kTreeAxes] = {INFINITY, INFINITY, INFINITY};
  double high[kTreeAxes] = {-INFINITY, -INFINITY, -INFINITY};
  double least_index = INFINITY;

  void AddNode(const PointTree& tree, int64_t node) {
    const NodeBlock& block = tree.blocks[node / kBlockNodes];
    for (int a = 0; a < kTreeAxes; ++a) {
      low[a] = std::min(low[a], block.low[a][node % kBlockNodes]);
      high[a] = std::max(high[a], block.high[a][node % kBlockNodes]);
    }
    least_index = std::min(least_index, block.least_index[node % kBlockNodes]);
  }

  void AddPoints(const double* leaf, int64_t count) {
    for (int64_t slot = 0; slot < count; ++slot) {
      for (int a = 0; a < kTreeAxes; ++a) {
        low[a] = std::min(low[a], leaf[a * kLeafPoints + slot]);
        high[a] = std::max(high[a], leaf[a * kLeafPoints + slot]);
      }
      least_index = std::min(least_index, leaf[kTreeAxes * kLeafPoints + slot]);
    }
  }

  void StoreAs(const PointTree& tree, int64_t node) const {
    NodeBlock& block = tree.blocks[node / kBlockNodes];
    for (int a = 0; a < kTreeAxes; ++a) {
      block.low[a][node % kBlockNodes] = low[a];
      block.high[a][node % kBlockNodes] = high[a];
    }
    block.least_index[node % kBlockNodes] = least_index;
  }
};

void FillLeaves(const SortedClouds& sorted, const PointTree tree, Piece piece) {
  const Clouds clouds = sorted.clouds;
  const CurvePoint* points = sorted.Of(piece.sample);
  const int64_t first_row = clouds.Begin(piece.sample);
  for (int64_t first = piece.begin; first < piece.end; first += kLeafPoints) {
    double* leaf = tree.Leaf(first / kLeafPoints);
    double* indices = leaf + tree.axes * kLeafPoints;
    const int64_t count = Min(kLeafPoints, piece.end - first);
    if (count < kLeafPoints) {
      std::fill(leaf, indices, NAN);
      std::fill_n(indices, kLeafPoints, INFINITY);
    }
    for (int64_t slot = 0; slot < count; ++slot) {
      const int64_t row = points[first + slot].row;
      for (int64_t a = 0; a < tree.axes; ++a)
        leaf[a * kLeafPoints + slot] = PaddedAt(clouds, row, a);
      indices[slot] = double(row - first_row);
    }
    if (!tree.blocks) continue;
    Box box;
    box.AddPoints(leaf, count);
    box.StoreAs(tree, tree.leaves + first / kLeafPoints);
  }
}

void FillNodes(const PointTree tree) {
  const int64_t end = BlocksFor(tree.leaves) * kBlockNodes;
  for (int64_t node = tree.leaves + tree.full_leaves; node < end; ++node) Box{}.StoreAs(tree, node);
  for (int64_t node = 0; node < Min(tree.leaves, kBlockNodes); ++node) Box{}.StoreAs(tree, node);
  for (int64_t first = tree.leaves / kBlockNodes; first > 0; first /= kBlockNodes) {
    for (int64_t node = first; node < 2 * first; ++node) {
      Box box;
      for (int child = 0; child < kBlockNodes; ++child)
        box.AddNode(tree, node * kBlockNodes + child);
      box.StoreAs(tree, node);
    }
  }
}

}  // namespace

Pieces::Pieces(const SortedClouds& sorted, int64_t most) : task_starts_{0} {
  int64_t in_task = 0;
  for (int64_t sample = 0; sample < sorted.clouds.samples; ++sample) {
    const int64_t count = sorted.real_counts[sample];
    for (int64_t begin = 0; begin < count; begin += most) {
      pieces_.push_back({sample, begin, Min(count, begin + most)});
      in_task += pieces_.back().end - begin;
      if (in_task < most) continue;
      task_starts_.push_back(pieces_.size());
      in_task = 0;
    }
  }
  if (in_task > 0) task_starts_.push_back(pieces_.size());
}

std::vector<PointTree> BuildTrees(Device& device, const SortedClouds& sorted) {
  const Clouds& clouds = sorted.clouds;
  const bool has_nodes = clouds.axes <= kTreeAxes;
  const int64_t axes = Max(clouds.axes, kTreeAxes);
  std::vector<PointTree> trees(clouds.samples);
  int64_t all_leaves = 0, all_blocks = 0;
  for (int64_t sample = 0; sample < clouds.samples; ++sample) {
    const int64_t full_leaves = CeilDiv(sorted.real_counts[sample], kLeafPoints);
    const int64_t leaves = int64_t{1} << BitWidth(Max(full_leaves - 1, 0));
    trees[sample] = {axes, full_leaves, leaves, nullptr, nullptr};
    all_leaves += full_leaves;
    if (has_nodes) all_blocks += BlocksFor(leaves);
  }
  double* points = device.Scratch<double>(all_leaves * kLeafPoints, axes + 1);
  NodeBlock* blocks = device.Scratch<NodeBlock>(all_blocks);
  for (PointTree& tree : trees) {
    tree.points = points;
    points = tree.Leaf(tree.full_leaves);
    if (!has_nodes) continue;
    tree.blocks = blocks;
    blocks += BlocksFor(tree.leaves);
  }

  static_assert(kRowGrain % kLeafPoints == 0);
  Pieces(sorted, kRowGrain).Run(device, [&](Piece piece, int) {
    FillLeaves(sorted, trees[piece.sample], piece);
  });
  if (has_nodes) ForSamples(device, clouds, [&](int64_t sample) { FillNodes(trees[sample]); });
  return trees;
}

}  // namespace tfso::cpu
