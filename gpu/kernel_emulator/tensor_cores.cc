#include "gpu/kernel_emulator/tensor_cores.h"

#include <cstring>

#include "cc/core/dtype.h"
#include "gpu/kernel_emulator/counters.h"
#include "gpu/kernel_emulator/fragments.h"
#include "gpu/kernel_emulator/runtime.h"

// The clones give the same bits, since multiplications and additions are never fused.
#if defined(__x86_64__) && !defined(__clang__)
#define TFSO_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define TFSO_WIDE_VECTORS
#endif

namespace tfso::gpu::emulator {
namespace {

constexpr int kRows = 16;
constexpr int kColumns = 8;
constexpr uint32_t kTf32Bits = 0xffffe000;

[[gnu::always_inline]] inline float Widen(Float16 factor) { return float(factor); }
[[gnu::always_inline]] inline float Widen(BFloat16 factor) { return float(factor); }
[[gnu::always_inline]] inline float Widen(float factor) {
  return BitCast<float>(BitCast<uint32_t>(factor) & kTf32Bits);
}

// One mma instruction. Each lane puts its factors in their places, the warp multiplies them, and
// each lane takes its products. One warp runs at a time, so all can use the same matrices.
template <class T, int kDepth>
class Mma {
 public:
  static void Run(float* sums, const uint32_t* a, const uint32_t* b) {
    const int lane = threadIdx.x % kWarpSize;
#pragma GCC unroll 8
    for (int value = 0; value < kRows * kDepth / kWarpSize; ++value) {
      const Place place = PlaceInLeft(lane, value, kPerRegister);
      left_[place.row * kDepth + place.column] = Element(a, value);
    }
#pragma GCC unroll 4
    for (int value = 0; value < kDepth * kColumns / kWarpSize; ++value) {
      const Place place = PlaceInRight(lane, value, kPerRegister);
      right_[place.row * kColumns + place.column] = Element(b, value);
    }
    RunAsWarp(Multiply, nullptr);
    float own[4];
    for (int value = 0; value < 4; ++value) {
      const Place place = PlaceInSums(lane, value);
      own[value] = products_[place.row][place.column];
    }
    for (int value = 0; value < 4; ++value) sums[value] += own[value];
  }

 private:
  static constexpr int kPerRegister = sizeof(uint32_t) / sizeof(T);

  static T Element(const uint32_t* registers, int value) {
    T element;
    std::memcpy(&element, reinterpret_cast<const char*>(registers) + value * sizeof(T), sizeof(T));
    return element;
  }

  TFSO_WIDE_VECTORS static void Multiply(void* const*) {
    float left[kRows * kDepth];
    float right[kDepth * kColumns];
    for (int i = 0; i < kRows * kDepth; ++i) left[i] = Widen(left_[i]);
    for (int i = 0; i < kDepth * kColumns; ++i) right[i] = Widen(right_[i]);
    for (int row = 0; row < kRows; ++row) {
      // Left as a loop, this is the one that the compiler vectorises.
#pragma GCC unroll 1
      for (int column = 0; column < kColumns; ++column) {
        float sum = 0;
#pragma GCC unroll 16
        for (int k = 0; k < kDepth; ++k)
          sum += left[row * kDepth + k] * right[k * kColumns + column];
        products_[row][column] = sum;
      }
    }
    counters.multiply_adds += kRows * kColumns * kDepth;
    counters.half_mmas += kDepth * sizeof(T) / 16;
  }

  alignas(64) static inline T left_[kRows * kDepth];
  alignas(64) static inline T right_[kDepth * kColumns];
  alignas(64) static inline float products_[kRows][kColumns];
};

}  // namespace

template <class T>
void MultiplyAdd(float* sums, const uint32_t* a, uint32_t b0, uint32_t b1) {
  Require(card.architecture >= 80, "This mma instruction needs sm_80.");
  constexpr int kDepth = sizeof(T) == 2 ? 16 : 8;
  const uint32_t b[] = {b0, b1};
  Mma<T, kDepth>::Run(sums, a, b);
}

template void MultiplyAdd<Float16>(float*, const uint32_t*, uint32_t, uint32_t);
template void MultiplyAdd<BFloat16>(float*, const uint32_t*, uint32_t, uint32_t);
template void MultiplyAdd<float>(float*, const uint32_t*, uint32_t, uint32_t);

void MultiplyAddHalfDepth(float* sums, uint32_t a0, uint32_t a1, uint32_t b) {
  Require(card.architecture >= 75, "This mma instruction needs sm_75.");
  const uint32_t a[] = {a0, a1};
  Mma<Float16, 8>::Run(sums, a, &b);
}

uint32_t RoundToTf32(uint32_t bits) {
  Require(card.architecture >= 80, "Rounding to TF32 needs sm_80.");
  // These are the steps that ptxas compiles the instruction to, for sm_80 and sm_90.
  const bool is_finite = (bits & 0x7fffffff) < 0x7f800000;
  return (is_finite ? bits + 0x1000 : bits) & kTf32Bits;
}

}  // namespace tfso::gpu::emulator
