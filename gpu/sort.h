// Sorting and scanning: CUB on a device, and the standard library in the emulator.
#pragma once

#include <cstdint>

#include "gpu/device.h"

namespace tfso::gpu {

template <class Key, class Value>
struct Sorted {
  Key* keys;
  Value* values;
};

// Stable, on the low `bits` bits. The sorted keys are in scratch memory.
uint64_t* SortKeys(Device& device, const uint64_t* keys, int64_t count, int bits);
// For uint64_t keys with int64_t values, and uint32_t keys with uint32_t values.
template <class Key, class Value>
Key* Sort(Device& device, const Key* keys, const Value* values, int64_t count, int bits,
          Value* sorted_values);

inline Sorted<uint64_t, int64_t> SortPairs(Device& device, const uint64_t* keys,
                                           const int64_t* values, int64_t count, int bits) {
  int64_t* sorted_values = device.Scratch<int64_t>(count);
  return {Sort(device, keys, values, count, bits, sorted_values), sorted_values};
}

// Running totals in place, each including its own entry. They stop growing at kMaxCells, which no
// entry may exceed.
void Accumulate(Device& device, uint64_t* values, int64_t count);

}  // namespace tfso::gpu
