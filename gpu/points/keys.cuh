// The samples' bounding boxes, which keys are relative to. They are built with no wait.
#pragma once

#include "cc/core/grids/keys.h"
#include "gpu/launch.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {

// Each point's sample index and position. A dropped point has sample -1.
struct Cells {
  int32_t* data;
  int64_t count;
  int ndim;

  __device__ int32_t* operator[](int64_t point) const { return data + point * (1 + ndim); }
};

// What making the boxes finds out.
struct Census {
  int64_t kept;     // The points that were not dropped.
  int64_t samples;  // One more than the largest sample index of those.
  uint64_t cells;   // In the boxes, or kMaxCells if there are too many.
};

// Passed to kernels by value.
struct KeySpace {
  Cells cells;
  int64_t box_count;  // The first so many samples have a box.
  SampleBox* boxes;
  Census* census;

  // For a point that was kept, and whose sample has a box.
  __device__ uint64_t KeyOf(int64_t point) const {
    const int32_t* cell = cells[point];
    return boxes[cell[0]].Key(cell + 1, cells.ndim);
  }

  // Every box must be cleared before FillBoxes. The caller does it, to share a launch.
  __device__ void Clear(int64_t sample) const {
    boxes[sample] = SampleBox::Empty(sample);
    if (sample == 0) *census = {0, 0, 0};
  }

  // Atomic. A sample with no box is left out.
  __device__ void Include(int64_t sample, const int32_t* low, const int32_t* high) const {
    if (sample >= box_count) return;
    for (int a = 0; a < cells.ndim; ++a) {
      Lower(boxes[sample].low + a, low[a]);
      Raise(boxes[sample].high + a, high[a]);
    }
  }
};

template <class WriteCell>
struct BoxParams {
  static constexpr int kThreads = 256;
  static constexpr int kPointsInBlock = 1024;

  KeySpace space;
  WriteCell write_cell;
};

// A block's points mostly share a sample. It bounds those of its last sample in shared memory, so
// that the whole GPU does not queue up at one box's atomics.
template <class Params>
__global__ void __launch_bounds__(Params::kThreads) BoundPoints(Params params) {
  __shared__ int32_t low[kMaxDims], high[kMaxDims];
  __shared__ int32_t last_sample;
  __shared__ unsigned kept;
  const KeySpace& space = params.space;
  const int t = threadIdx.x;
  const int64_t begin = int64_t{blockIdx.x} * Params::kPointsInBlock;
  const int64_t end = Min(space.cells.count, begin + Params::kPointsInBlock);
  if (t < kMaxDims) {
    low[t] = INT32_MAX;
    high[t] = INT32_MIN;
  }
  if (t == 0) {
    last_sample = -1;
    kept = 0;
  }
  __syncthreads();

  for (int64_t point = begin + t; point < end; point += Params::kThreads) {
    int32_t* cell = space.cells[point];
    params.write_cell(point, cell);
    if (cell[0] < 0) continue;
    atomicMax(&last_sample, cell[0]);
    atomicAdd(&kept, 1u);
  }
  __syncthreads();

  for (int64_t point = begin + t; point < end; point += Params::kThreads) {
    const int32_t* cell = space.cells[point];
    if (cell[0] < 0) continue;
    if (cell[0] != last_sample) {
      space.Include(cell[0], cell + 1, cell + 1);
      continue;
    }
    for (int a = 0; a < space.cells.ndim; ++a) {
      atomicMin(low + a, cell[1 + a]);
      atomicMax(high + a, cell[1 + a]);
    }
  }
  __syncthreads();

  if (t != 0 || kept == 0) return;
  space.Include(last_sample, low, high);
  Raise(&space.census->samples, int64_t{last_sample} + 1);
  atomicAdd(reinterpret_cast<unsigned long long*>(&space.census->kept),
            static_cast<unsigned long long>(kept));
}

// Sets each box's first key, and counts their cells.
void NumberBoxes(Device& device, const KeySpace& space);

// Makes the cells, the boxes and the census. `write_cell(point, cell)` writes one point's cell.
template <class WriteCell>
void FillBoxes(Device& device, const KeySpace& space, WriteCell write_cell) {
  using Params = BoxParams<WriteCell>;
  Launch(device, BoundPoints<Params>, CeilDiv(space.cells.count, Params::kPointsInBlock),
         Params::kThreads, Params{space, write_cell});
  NumberBoxes(device, space);
}

// Sorts the points by their cells, with no use for boxes, and puts the dropped ones last. Kept
// points get equal keys just if they have equal cells.
Sorted<uint64_t, int64_t> SortByCell(Device& device, Cells cells);

}  // namespace tfso::gpu
