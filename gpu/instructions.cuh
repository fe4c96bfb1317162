// The instructions that tensor-core kernels are made of: inline PTX, or the emulator's versions.
// gpu/kernel_emulator/fragments.h says which lane holds which element of each matrix.
//
// All 32 lanes of a warp must execute CopyAsync, LoadMatrices, LoadShared and MultiplyAdd together.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cc/core/dtype.h"
#include "gpu/launch.cuh"

#ifdef TFSO_EMULATED
#include "gpu/kernel_emulator/shared_memory.h"
#include "gpu/kernel_emulator/tensor_cores.h"
#endif

namespace tfso::gpu {

// Whether MultiplyAdd<T> exists on an architecture, which is 80 for sm_80.
template <class T>
__host__ __device__ constexpr bool HasTensorCores(int architecture) {
  if (std::is_same_v<T, Float16>) return architecture >= 75;
  return (std::is_same_v<T, BFloat16> || std::is_same_v<T, float>) && architecture >= 80;
}

// False while nvcc compiles for an architecture without them, where a kernel can be left empty.
template <class T>
#ifdef __CUDA_ARCH__
constexpr bool kCompilesTensorCores = HasTensorCores<T>(__CUDA_ARCH__ / 10);
#else
constexpr bool kCompilesTensorCores = true;
#endif

// The block's `shared_bytes`, as given to Launch. They are aligned to 128 bytes.
__device__ __forceinline__ char* SharedMemory() {
#ifdef TFSO_EMULATED
  return emulator::SharedMemory();
#else
  extern __shared__ __align__(128) char dynamic_shared_memory[];
  return dynamic_shared_memory;
#endif
}

// The address that the functions below take for a pointer into SharedMemory(). That of its start
// is a multiple of 128, and need not be 0.
__device__ __forceinline__ uint32_t SharedAddress(const void* pointer) {
#ifdef TFSO_EMULATED
  return emulator::SharedAddress(pointer);
#else
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
#endif
}

// Starts to copy 16 aligned bytes from global to shared memory. Unless `reads`, it writes zeros
// and leaves `from` alone. The kernel must not write to `from`. Before sm_80 the copy is done at
// once, and the next two functions do nothing.
__device__ __forceinline__ void CopyAsync(uint32_t to, const void* from, bool reads) {
#if defined(TFSO_EMULATED)
  emulator::CopyAsync(to, from, reads);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(to), "l"(from), "r"(reads ? 16 : 0)
               : "memory");
#else
  uint4 words = {};
  if (reads) words = __ldg(static_cast<const uint4*>(from));
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
               :
               : "r"(to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
#endif
}

// Makes a group of this thread's copies since the last call. An empty group counts as one too.
__device__ __forceinline__ void CommitCopies() {
#if defined(TFSO_EMULATED)
  emulator::CommitCopies();
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's groups but the newest kPending. Other threads may read what those
// copied only after a barrier.
template <int kPending>
__device__ __forceinline__ void WaitForCopies() {
#if defined(TFSO_EMULATED)
  emulator::WaitForCopies(kPending);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
#endif
}

// Loads four 8 x 8 matrices of 16-bit elements, one into each register. Lane 8 * m + r gives the
// address of row r of matrix m, which is 16 aligned bytes. Needs sm_75.
template <bool kTransposes>
__device__ __forceinline__ void LoadMatrices(uint32_t (&registers)[4], uint32_t address) {
#if defined(TFSO_EMULATED)
  emulator::LoadMatrices(registers, address, kTransposes);
#elif __CUDA_ARCH__ >= 750
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.x4.trans.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.x4.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                 : "r"(address)
                 : "memory");
  }
#else
  __trap();
#endif
}

__device__ __forceinline__ uint32_t LoadShared(uint32_t address) {
#ifdef TFSO_EMULATED
  return emulator::LoadShared(address);
#else
  uint32_t word;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
  return word;
#endif
}

// Rounds a float32 to TF32's 10 bits of fraction, with halves away from zero. NaN stays NaN,
// but for a signalling one with no fraction above the low 13 bits, which becomes infinite. Needs
// sm_80.
__device__ __forceinline__ uint32_t RoundToTf32(uint32_t bits) {
#if defined(TFSO_EMULATED)
  bits = emulator::RoundToTf32(bits);
#elif __CUDA_ARCH__ >= 800
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#else
  __trap();
#endif
  return bits;
}

// Rounds two floats to a half type, and joins them in a register. From sm_80 on, the assembler
// makes one instruction of it. Needs HasTensorCores<T>.
template <class T>
__device__ __forceinline__ uint32_t RoundedPair(float low, float high) {
#ifdef __CUDA_ARCH__
  const auto rounded = [](float value) {
    if constexpr (std::is_same_v<T, BFloat16>) {
      uint16_t bits;
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
      return bits;
    } else {
      return T(value).bits;
    }
  };
  uint32_t pair;
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(rounded(low)), "h"(rounded(high)));
  return pair;
#else
  return uint32_t{T(high).bits} << 16 | T(low).bits;
#endif
}

// 2^x in one instruction, to about 2e-7. A result below 2^-126 is 0. To keep those, std::exp2 takes
// three instructions more.
__device__ __forceinline__ float QuickExp2(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return x < -126 ? 0 : exp2f(x);
#endif
}

namespace internal {

__device__ __forceinline__ bool IsBeforeSm80() {
#if defined(TFSO_EMULATED)
  return emulator::card.architecture < 80;
#elif __CUDA_ARCH__ >= 800
  return false;
#else
  return true;
#endif
}

// The float16 instruction of sm_75, which has half the depth of sm_80's.
__device__ __forceinline__ void MultiplyAddHalfDepth(float (&sums)[4], uint32_t a0, uint32_t a1,
                                                     uint32_t b) {
#if defined(TFSO_EMULATED)
  emulator::MultiplyAddHalfDepth(sums, a0, a1, b);
#elif __CUDA_ARCH__ >= 750
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(b));
#else
  __trap();
#endif
}

template <class T>
__device__ __forceinline__ void MultiplyAddFullDepth(float (&sums)[4], const uint32_t (&a)[4],
                                                     uint32_t b0, uint32_t b1) {
#if defined(TFSO_EMULATED)
  emulator::MultiplyAdd<T>(sums, a, b0, b1);
#elif __CUDA_ARCH__ >= 800
#define TFSO_MMA(shape, type)                                                    \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type           \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])      \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, Float16>) TFSO_MMA("m16n8k16", "f16");
  if constexpr (std::is_same_v<T, BFloat16>) TFSO_MMA("m16n8k16", "bf16");
  if constexpr (std::is_same_v<T, float>) TFSO_MMA("m16n8k8", "tf32");
#undef TFSO_MMA
#else
  __trap();
#endif
}

}  // namespace internal

// Adds the product of a 16 x K and a K x 8 matrix to 16 x 8 sums. K is 16 for the 16-bit types and
// 8 for float, whose low 13 bits are ignored: RoundToTf32 first. Needs HasTensorCores<T>.
template <class T>
__device__ __forceinline__ void MultiplyAdd(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                            uint32_t b1) {
  static_assert(HasTensorCores<T>(80));
  if (std::is_same_v<T, Float16> && internal::IsBeforeSm80()) {
    internal::MultiplyAddHalfDepth(sums, a[0], a[1], b0);
    internal::MultiplyAddHalfDepth(sums, a[2], a[3], b1);
  } else {
    internal::MultiplyAddFullDepth<T>(sums, a, b0, b1);
  }
}

}  // namespace tfso::gpu
