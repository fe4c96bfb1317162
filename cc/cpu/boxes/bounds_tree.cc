#include "cc/cpu/boxes/bounds_tree.h"

#include <algorithm>
#include <utility>

namespace tfso::cpu {
namespace {

// Scanning a leaf this large costs less than splitting it again would.
constexpr size_t kLeafItems = 32;

}  // namespace

BoundsTree::BoundsTree(std::vector<Item> items) : items_(std::move(items)) {
  size_t leaves = 1;
  while (leaves * kLeafItems < items_.size()) leaves *= 2;
  nodes_.resize(2 * leaves);
  Build(kRoot, 0, items_.size());
}

void BoundsTree::Build(size_t node, uint32_t begin, uint32_t end) {
  Bounds around{{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
  for (uint32_t i = begin; i < end; ++i) {
    for (int axis : {0, 1}) {
      around.low[axis] = std::min(around.low[axis], items_[i].bounds.low[axis]);
      around.high[axis] = std::max(around.high[axis], items_[i].bounds.high[axis]);
    }
  }
  nodes_[node] = {around, begin, end};
  if (IsLeaf(node)) return;

  const int axis = around.high[1] - around.low[1] > around.high[0] - around.low[0] ? 1 : 0;
  const uint32_t middle = begin + (end - begin) / 2;
  std::nth_element(
      items_.begin() + begin, items_.begin() + middle, items_.begin() + end,
      [=](const Item& a, const Item& b) { return a.bounds.low[axis] < b.bounds.low[axis]; });
  Build(2 * node, begin, middle);
  Build(2 * node + 1, middle, end);
}

}  // namespace tfso::cpu
