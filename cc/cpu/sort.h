// Sorting keys, and numbering the distinct ones.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "cc/cpu/device.h"

namespace tfso::cpu {

// A stable radix sort on `item.key`, which is at most `largest`. Returns `items` or `spare`,
// whichever holds the result. Without a `spare` as long as `items`, it takes scratch memory.
template <class Item>
Item* SortByKey(Device& device, Item* items, int64_t count, uint64_t largest,
                Item* spare = nullptr) {
  if (count < 256) {
    std::stable_sort(items, items + count,
                     [](const Item& a, const Item& b) { return a.key < b.key; });
    return items;
  }
  // A pass sorts by at most 11 bits, so that its counters, and the cache lines that they write to,
  // stay in the second-level cache.
  const int bits = BitWidth(largest);
  const int passes = CeilDiv(bits, 11);
  if (passes == 0) return items;
  const int digit_bits = CeilDiv(bits, passes);
  const int64_t digits = int64_t{1} << digit_bits;
  // One thread adds up all chunks' counters, so a chunk must have more items than counters.
  const int64_t grain = Max(4 * digits, CeilDiv(count, 2 * device.threads()));
  const int64_t chunks = CeilDiv(count, grain);
  if (!spare) spare = device.Scratch<Item>(count);
  std::vector<int64_t> counters(chunks * digits);
  int64_t* places = counters.data();

  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [=](const Item& item) { return item.key >> shift & (digits - 1); };
    device.ParallelRanges(count, grain, [=](int64_t begin, int64_t end) {
      int64_t* counts = places + begin / grain * digits;
      std::fill_n(counts, digits, 0);
      for (int64_t i = begin; i < end; ++i) ++counts[digit(items[i])];
    });
    // Each count becomes the place where that chunk's items with that digit start.
    int64_t total = 0;
    for (int64_t d = 0; d < digits; ++d) {
      for (int64_t c = 0; c < chunks; ++c) {
        const int64_t items_here = places[c * digits + d];
        places[c * digits + d] = total;
        total += items_here;
      }
    }
    device.ParallelRanges(count, grain, [=](int64_t begin, int64_t end) {
      int64_t* next = places + begin / grain * digits;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t place = next[digit(items[i])]++;
        spare[place] = items[i];
      }
    });
    std::swap(items, spare);
  }
  return items;
}

// Sums `amount(row)` over chunks of kRowGrain rows. Entry c is the total before chunk c, and the
// last entry is the whole.
template <class Amount>
std::vector<int64_t> ChunkOffsets(Device& device, int64_t rows, Amount&& amount) {
  std::vector<int64_t> offsets(CeilDiv(rows, kRowGrain) + 1);
  device.ParallelRanges(rows, kRowGrain, [&](int64_t begin, int64_t end) {
    int64_t total = 0;
    for (int64_t row = begin; row < end; ++row) total += amount(row);
    offsets[begin / kRowGrain + 1] = total;
  });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

// Whether a sorted item is the first with its key.
template <class Item>
bool HasNewKey(const Item* sorted, int64_t i) {
  return i == 0 || sorted[i].key != sorted[i - 1].key;
}

}  // namespace tfso::cpu
