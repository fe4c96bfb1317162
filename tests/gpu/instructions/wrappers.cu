// Pairs of kernels, ours_NAME and cute_NAME, that give the same operands to the same instruction.
#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/mma_sm75.hpp>
#include <cute/arch/mma_sm80.hpp>

#include "gpu/instructions.cuh"

using namespace tfso;
using namespace tfso::gpu;

// It is aligned to only 4 bytes, so the compiler loads each word on its own in both kernels.
struct Operands {
  float sums[4];
  uint32_t a[4];
  uint32_t b[2];
  uint32_t loaded[4];
  int offset;
  int reads;
};

template <class T>
__device__ T& Shared(const Operands& x) {
  return *reinterpret_cast<T*>(SharedMemory() + x.offset);
}

template <class Instruction>
__device__ void CuteMma(Operands& x) {
  float* s = x.sums;
  Instruction::fma(s[0], s[1], s[2], s[3], x.a[0], x.a[1], x.a[2], x.a[3], x.b[0], x.b[1], s[0],
                   s[1], s[2], s[3]);
}

__device__ void CuteHalfDepthMma(Operands& x, int half) {
  float* s = x.sums;
  cute::SM75_16x8x8_F32F16F16F32_TN::fma(s[0], s[1], s[2], s[3], x.a[2 * half], x.a[2 * half + 1],
                                         x.b[half], s[0], s[1], s[2], s[3]);
}

template <class Instruction>
__device__ void CuteLoad(Operands& x) {
  Instruction::copy(Shared<cute::uint128_t>(x), x.loaded[0], x.loaded[1], x.loaded[2], x.loaded[3]);
}

#define KERNEL(name) extern "C" __global__ void name(Operands& x, const uint4* from)

KERNEL(ours_ldmatrix) { LoadMatrices<false>(x.loaded, SharedAddress(&Shared<uint4>(x))); }
KERNEL(cute_ldmatrix) { CuteLoad<cute::SM75_U32x4_LDSM_N>(x); }

KERNEL(ours_ldmatrix_trans) { LoadMatrices<true>(x.loaded, SharedAddress(&Shared<uint4>(x))); }
KERNEL(cute_ldmatrix_trans) { CuteLoad<cute::SM75_U16x8_LDSM_T>(x); }

// These work on a copy, so that sm_75's pair of instructions stores only its final sums.
KERNEL(ours_float16) {
  Operands copy = x;
  MultiplyAdd<Float16>(copy.sums, x.a, x.b[0], x.b[1]);
  for (int i = 0; i < 4; ++i) x.sums[i] = copy.sums[i];
}

#if __CUDA_ARCH__ < 800
KERNEL(cute_float16) {
  Operands copy = x;
  CuteHalfDepthMma(copy, 0);
  CuteHalfDepthMma(copy, 1);
  for (int i = 0; i < 4; ++i) x.sums[i] = copy.sums[i];
}
#else
KERNEL(cute_float16) { CuteMma<cute::SM80_16x8x16_F32F16F16F32_TN>(x); }

KERNEL(ours_bfloat16) { MultiplyAdd<BFloat16>(x.sums, x.a, x.b[0], x.b[1]); }
KERNEL(cute_bfloat16) { CuteMma<cute::SM80_16x8x16_F32BF16BF16F32_TN>(x); }

KERNEL(ours_tf32) { MultiplyAdd<float>(x.sums, x.a, x.b[0], x.b[1]); }
KERNEL(cute_tf32) { CuteMma<cute::SM80_16x8x8_F32TF32TF32F32_TN>(x); }

KERNEL(ours_copy) {
  CopyAsync(SharedAddress(&Shared<uint4>(x)), from, x.reads);
  CommitCopies();
  WaitForCopies<2>();
}
KERNEL(cute_copy) {
  cute::SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint4>::copy(*from, Shared<uint4>(x), x.reads);
  cute::cp_async_fence();
  cute::cp_async_wait<2>();
}

// The comparison must tell this from cute_float16.
KERNEL(swapped_float16) { MultiplyAdd<Float16>(x.sums, x.a, x.b[1], x.b[0]); }
#endif
