// Finds the rectangles that meet a given one, in about logarithmic time and linear memory.
//
// Each node splits its rectangles into equal halves, along the axis on which it is longer. Medians
// adapt to any scale and to outliers, where the cells of a grid would not.
#pragma once

#include <cstdint>
#include <vector>

#include "cc/core/boxes/rotated_box.h"

namespace tfso::cpu {

class BoundsTree {
 public:
  struct Item {
    Bounds bounds;
    uint32_t index;  // The caller's name for it.
  };

  explicit BoundsTree(std::vector<Item> items);

  // Calls `found(index)` for each item that meets `query`, in no particular order.
  template <class Found>
  void Search(const Bounds& query, Found&& found, size_t node = kRoot) const {
    if (!nodes_[node].bounds.Meets(query)) return;
    if (IsLeaf(node)) {
      for (uint32_t i = nodes_[node].begin; i < nodes_[node].end; ++i) {
        if (items_[i].bounds.Meets(query)) found(items_[i].index);
      }
      return;
    }
    Search(query, found, 2 * node);
    Search(query, found, 2 * node + 1);
  }

  // As Search, but it passes over the items for which `is_gone(index)` holds, and drops those that
  // it sees, so that later searches are quicker.
  template <class IsGone, class Found>
  void SearchRemaining(const Bounds& query, IsGone&& is_gone, Found&& found, size_t node = kRoot) {
    Node& at = nodes_[node];
    if (at.IsEmpty() || !at.bounds.Meets(query)) return;
    if (IsLeaf(node)) {
      uint32_t remaining = at.begin;
      for (uint32_t i = at.begin; i < at.end; ++i) {
        const Item item = items_[i];
        if (is_gone(item.index)) continue;
        items_[remaining++] = item;
        if (item.bounds.Meets(query)) found(item.index);
      }
      at.end = remaining;
      return;
    }
    SearchRemaining(query, is_gone, found, 2 * node);
    SearchRemaining(query, is_gone, found, 2 * node + 1);
    if (nodes_[2 * node].IsEmpty() && nodes_[2 * node + 1].IsEmpty()) at.end = at.begin;
  }

 private:
  struct Node {
    Bounds bounds;        // Around all of its items.
    uint32_t begin, end;  // In `items_`.

    bool IsEmpty() const { return begin == end; }
  };

  // Node n has the children 2n and 2n + 1, and all leaves are at one depth.
  static constexpr size_t kRoot = 1;
  bool IsLeaf(size_t node) const { return 2 * node >= nodes_.size(); }
  void Build(size_t node, uint32_t begin, uint32_t end);

  std::vector<Item> items_;
  std::vector<Node> nodes_;
};

}  // namespace tfso::cpu
