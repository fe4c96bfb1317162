// A block whose threads share out the rows of a few columns, and then merge their results.
#pragma once

#include "gpu/launch.cuh"

// For a loop that waits for memory: four turns' loads are then in flight at once.
#ifdef __CUDACC__
#define TFSO_OVERLAP_LOADS _Pragma("unroll 4")
#else
#define TFSO_OVERLAP_LOADS
#endif

namespace tfso::gpu {

// The threads stand in `down` lanes of `across` places. A place is a column, so neighbouring
// threads read neighbouring memory, and each lane takes other rows. With 12 columns there are 21
// lanes, and the last four threads are in none.
struct Lanes {
  static constexpr int kThreads = 256;

  int across, down;

  // Cuts the columns into equal tiles of at most `most_across`, and lays a block over one.
  static Lanes Over(int64_t columns, int most_across) {
    const int across = columns == 0 ? 1 : int(CeilDiv(columns, CeilDiv(columns, most_across)));
    return {across, kThreads / across};
  }

  __device__ int place() const { return threadIdx.x % across; }
  // `down` or more for a thread that is in no lane.
  __device__ int lane() const { return threadIdx.x / across; }

  // Leaves in lane 0's `own` what `merge(a, b)` makes of all lanes' values at its place. They are
  // merged as a tree, whose shape depends on `down` alone. Every thread of the block must call it.
  template <class Value, int kCount, class MergeTwo>
  __device__ void Merge(Value (&own)[kCount], MergeTwo merge) const {
    __shared__ Value values[kCount][kThreads];
    for (int remaining = down; remaining > 1; remaining = (remaining + 1) / 2) {
      // The upper lanes hand their values to the lower ones, and are done.
      const int staying = (remaining + 1) / 2;
      if (lane() >= staying && lane() < remaining) {
        TFSO_UNROLL_DEVICE
        for (int k = 0; k < kCount; ++k) values[k][threadIdx.x] = own[k];
      }
      __syncthreads();
      if (lane() + staying < remaining) {
        const int partner = threadIdx.x + staying * across;
        TFSO_UNROLL_DEVICE
        for (int k = 0; k < kCount; ++k) own[k] = merge(own[k], values[k][partner]);
      }
    }
    __syncthreads();  // So that a later call may write `values`.
  }
};

}  // namespace tfso::gpu
