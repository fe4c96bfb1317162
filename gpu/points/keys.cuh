// The bounding boxes that keys are relative to. They are built on the device, with no wait.
#pragma once

#include "cc/core/grids/keys.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

// Gives each sample a slot for its box, in the samples' order. Usually the slot is the sample's
// index. A batch size may be far larger than the number of rows, though, and a slot for each sample
// would then waste memory. In that case there is a slot for each row, and a sample's is the place
// where it first appears in a sorted list of the rows' samples.
struct Slots {
  int64_t count;
  const int64_t* samples;  // Null when slots are sample indices, or there are none.
  int64_t stride;

  static bool FitsBatch(int64_t batch, int64_t rows) { return batch <= rows; }

  // -1 for a sample that has none.
  __device__ int64_t Of(int64_t sample) const {
    if (!samples) return sample < count ? sample : -1;
    const int64_t slot =
        PartitionPoint(count, [&](int64_t i) { return samples[i * stride] < sample; });
    return slot < count && samples[slot * stride] == sample ? slot : -1;
  }
};

// Passed to kernels by value.
struct KeySpace {
  int ndim;
  Slots slots;
  SampleBox* boxes;
  uint64_t* ends;  // Past the last key of each slot.

  // Null for a sample with no site.
  __device__ const SampleBox* OfSample(int64_t sample) const {
    const int64_t slot = slots.Of(sample);
    return slot >= 0 && boxes[slot].low[0] <= boxes[slot].high[0] ? boxes + slot : nullptr;
  }
  __device__ const SampleBox& OfKey(uint64_t key) const {
    return boxes[PartitionPoint(slots.count, [&](int64_t i) { return ends[i] <= key; })];
  }
  // kMaxCells if there are too many.
  __device__ uint64_t cells() const { return slots.count ? ends[slots.count - 1] : 0; }
};

KeySpace EmptyKeySpace(Device& device, int ndim, Slots slots);
void NumberBoxes(Device& device, const KeySpace& space);

// `extent_of(row, box)` sets the sample and the corners that a row contributes, or returns false.
template <class ExtentOf>
KeySpace MakeKeySpace(Device& device, int ndim, Slots slots, int64_t rows, ExtentOf extent_of) {
  const KeySpace space = EmptyKeySpace(device, ndim, slots);
  // Neighbouring rows mostly share a sample, so a thread merges a few before its atomics.
  constexpr int64_t kRun = 8;
  ForEach(device, CeilDiv(rows, kRun), [=] __device__(int64_t run) {
    SampleBox merged = SampleBox::Empty(-1);
    SampleBox own = merged;
    const int64_t end = Min(rows, (run + 1) * kRun);
    // The extra turn, with row == end, only writes out the last box.
    for (int64_t row = run * kRun; row <= end; ++row) {
      if (row < end && !extent_of(row, own)) continue;
      if (merged.sample >= 0 && (row == end || own.sample != merged.sample)) {
        SampleBox& box = space.boxes[space.slots.Of(merged.sample)];
        for (int a = 0; a < ndim; ++a) {
          Lower(box.low + a, merged.low[a]);
          Raise(box.high + a, merged.high[a]);
        }
        merged = SampleBox::Empty(-1);
      }
      merged.sample = own.sample;
      for (int a = 0; a < ndim; ++a) merged.Include(a, own.low[a], own.high[a]);
    }
  });
  NumberBoxes(device, space);
  return space;
}

// Makes `box` hold just one row of a sample index and a position.
template <class Int>
__device__ void SetToSite(SampleBox& box, const Int* row, int ndim) {
  box.sample = row[0];
  for (int a = 0; a < ndim; ++a) {
    box.low[a] = row[1 + a];
    box.high[a] = row[1 + a];
  }
}

// How many distinct keys below `limit` there are up to and including each sorted one.
const uint64_t* CountDistinct(Device& device, const uint64_t* sorted, int64_t count,
                              uint64_t limit);

}  // namespace tfso::gpu
