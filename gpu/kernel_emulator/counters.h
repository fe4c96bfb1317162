// What kernels have asked of the emulated card, for judging their cost without a real one.
#pragma once

#include <cstdint>

namespace tfso::gpu::emulator {

// Python reads these through TfSparseOpsEmulatedCounters, and resets them by writing zeros.
struct Counters {
  // Scalar multiply-adds issued on tensor cores, whether or not their factors were padding.
  int64_t multiply_adds;
  // The same in instructions, of 16 x 8 x 16 for a half type and of 16 x 8 x 8 for TF32. Each takes
  // a tensor core equally long. It counts in halves, for the short instruction of sm_75.
  int64_t half_mmas;
  // The passes through shared memory's banks that CopyAsync, LoadMatrices and LoadShared took, and
  // how many they would take with no conflicts.
  int64_t wavefronts;
  int64_t ideal_wavefronts;
  // Bytes of device memory that CopyAsync read. The fake GPU adds plain loads and stores.
  int64_t global_bytes;
  // Each block's multiply-adds, in the last launch that had any. The next such launch frees them.
  int64_t blocks;
  const int64_t* multiply_adds_of_blocks;
};
inline Counters counters;

}  // namespace tfso::gpu::emulator
