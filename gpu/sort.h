// Sorting and scanning: CUB on a device, and the standard library in the emulator.
#pragma once

#include <cstdint>

#include "cc/core/integers.h"
#include "gpu/device.h"

namespace tfso::gpu {

template <class Key, class Value>
struct Sorted {
  Key* keys;
  Value* values;
};

// Stable, on the low `bits` bits. The sorted keys are in scratch memory.
// For uint64_t keys with int64_t values, and uint32_t keys with uint32_t values.
template <class Key, class Value>
Key* Sort(Device& device, const Key* keys, const Value* values, int64_t count, int bits,
          Value* sorted_values);

template <class Key, class Value>
Sorted<Key, Value> SortPairs(Device& device, const Key* keys, const Value* values, int64_t count,
                             int bits) {
  Value* sorted_values = device.Scratch<Value>(count);
  return {Sort(device, keys, values, count, bits, sorted_values), sorted_values};
}

#ifdef TFSO_EMULATED
constexpr int64_t kLongestNarrowSort = 1 << 18;  // So that tests reach it.
#else
constexpr int64_t kLongestNarrowSort = UINT32_MAX;
#endif

// Calls `body` with a key and a value, of the narrowest types that Sort takes for keys of `bits`
// bits and indices below `count`. Each pass of the sort moves both.
template <class Body>
void WithSortTypes(int bits, int64_t count, Body body) {
  if (bits <= 32 && count <= kLongestNarrowSort) {
    body(uint32_t{}, uint32_t{});
  } else {
    body(uint64_t{}, int64_t{});
  }
}

// As Accumulate, for a count that fits an `int`. The first CUDA 12 releases take no other.
void AccumulateShort(Device& device, uint64_t* values, int count);

#ifdef TFSO_EMULATED
constexpr int64_t kLongestScan = 1 << 18;  // So that tests reach it.
#else
constexpr int64_t kLongestScan = 1 << 30;
#endif

// Running totals in place, each including its own entry. They stop growing at kMaxCells, which no
// entry may exceed.
inline void Accumulate(Device& device, uint64_t* values, int64_t count) {
  // Each piece starts at the last total of the one before, and so carries it on.
  for (int64_t first = 0; first + 1 < count; first += kLongestScan - 1) {
    AccumulateShort(device, values + first, int(Min(kLongestScan, count - first)));
  }
}

}  // namespace tfso::gpu
