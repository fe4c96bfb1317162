// Sorting cells that are too far apart to have keys.
#pragma once

#include <array>

#include "cc/cpu/sort.h"

namespace tfso::cpu {

// A sample index and a position.
template <int kDims>
using Cell = std::array<int32_t, 1 + kDims>;

struct KeyedSlot {
  uint64_t key;
  int64_t slot;
};

// A stable sort by `cells[item.slot]`, which ignores the given keys. In the result, items have
// equal keys just if they have equal cells.
template <int kDims>
const KeyedSlot* SortByCell(Device& device, KeyedSlot* items, int64_t count,
                            const Cell<kDims>* cells) {
  // Each sort is stable, so among equals it keeps the order of the later columns.
  for (int column = kDims; column >= 0; --column) {
    device.ParallelRanges(count, 4 * kRowGrain, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        items[i].key = int64_t{cells[items[i].slot][column]} - INT32_MIN;
      }
    });
    items = SortByKey(device, items, count, UINT32_MAX);
  }
  uint64_t key = 0;
  for (int64_t i = 0; i < count; ++i) {
    key += i > 0 && cells[items[i].slot] != cells[items[i - 1].slot];
    items[i].key = key;
  }
  return items;
}

}  // namespace tfso::cpu
