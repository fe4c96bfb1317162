#include "gpu/sort.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cc/core/grids/keys.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

// CUB first reports the scratch memory that it wants, and then runs.
template <class Call>
void WithScratch(Device& device, int64_t count, Call call) {
  if (count == 0) return;
  size_t bytes = 0;
  Check(call(nullptr, bytes));
  Check(call(device.Scratch<char>(Max(1, bytes)), bytes));
}

struct CappedSum {
  __host__ __device__ uint64_t operator()(uint64_t a, uint64_t b) const {
    return a + b < kMaxCells ? a + b : kMaxCells;
  }
};

}  // namespace

template <class Key, class Value>
Key* Sort(Device& device, const Key* keys, const Value* values, int64_t count, int bits,
          Value* sorted_values) {
  Key* sorted = device.Scratch<Key>(count);
  WithScratch(device, count, [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted, values, sorted_values,
                                           count, 0, Max(1, bits), StreamOf(device));
  });
  return sorted;
}

template uint64_t* Sort(Device&, const uint64_t*, const int64_t*, int64_t, int, int64_t*);
template uint32_t* Sort(Device&, const uint32_t*, const uint32_t*, int64_t, int, uint32_t*);

void AccumulateShort(Device& device, uint64_t* values, int count) {
  WithScratch(device, count, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveScan(scratch, bytes, values, values, CappedSum(), count,
                                          StreamOf(device));
  });
}

}  // namespace tfso::gpu
