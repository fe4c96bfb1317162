// The AVX-512 tiles for int8 and bfloat16, with their one instruction written out in plain C++.
// QEMU has no AVX-512, so on most machines this is what checks everything around that instruction.
#pragma once

#include "cc/core/grids/int8_conv.h"
#include "cc/cpu/simd/bfloat16_conv.h"
#include "cc/cpu/simd/int8_conv.h"
#include "cc/cpu/simd/prelude.h"

namespace tfso::cpu {
namespace {

template <class To, class From>
To BitCast(From value) {
  To result;
  std::memcpy(&result, &value, sizeof(result));
  return result;
}

constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
constexpr int kWordRows = 6;
constexpr int kWordVectors = 4;
#include "cc/cpu/simd/vector-inl.h"

namespace vnni {
using Sum = int32_t;
__attribute__((noinline)) Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a,
                                               Vector<uint32_t> w) {
  for (int lane = 0; lane < kLanes<Sum>; ++lane) {
    for (int bit = 0; bit < 32; bit += 8)
      sums[lane] += uint8_t(a[lane] >> bit) * int8_t(w[lane] >> bit);
  }
  return sums;
}
#include "cc/cpu/simd/int8_conv-inl.h"
}  // namespace vnni

namespace bf16 {
using Sum = float;
__attribute__((noinline)) Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a,
                                               Vector<uint32_t> w) {
  for (int lane = 0; lane < kLanes<Sum>; ++lane) {
    sums[lane] += BitCast<float>(a[lane] & 0xffff0000) * BitCast<float>(w[lane] & 0xffff0000);
    sums[lane] += BitCast<float>(a[lane] << 16) * BitCast<float>(w[lane] << 16);
  }
  return sums;
}
#include "cc/cpu/simd/word_tile-inl.h"
}  // namespace bf16

constexpr Int8Loops kVnniStandIn = vnni::kLoops;
constexpr Bfloat16Loops kBfloat16StandIn = {kLanes<float>, bf16::AccumulateWordRows};

}  // namespace
}  // namespace tfso::cpu
