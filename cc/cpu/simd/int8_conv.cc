// Each instruction set adds four products of bytes to every lane in its own way. A tile has fewer
// sums where that takes several instructions, whose results need registers too.
#include "cc/cpu/simd/int8_conv.h"

#include "cc/core/choices.h"
#include "cc/core/grids/int8_conv.h"
#include "cc/cpu/simd/prelude.h"

namespace tfso::cpu {
namespace {

using Sum = int32_t;

namespace baseline {
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 16;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 3;
constexpr int kWordVectors = 2;

TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
#ifdef __aarch64__
  const int16x8_t low = vmull_s8(vget_low_s8(int8x16_t(a)), vget_low_s8(int8x16_t(w)));
  const int16x8_t high = vmull_high_s8(int8x16_t(a), int8x16_t(w));
  return vpadalq_s16(sums, vpaddq_s16(low, high));
#else
  // SSE2 multiplies nothing narrower than 16 bits, so even and odd bytes are widened apart.
  const __m128i even = _mm_madd_epi16(_mm_and_si128(__m128i(a), _mm_set1_epi16(0xff)),
                                      _mm_srai_epi16(_mm_slli_epi16(__m128i(w), 8), 8));
  const __m128i odd = _mm_madd_epi16(_mm_srli_epi16(__m128i(a), 8), _mm_srai_epi16(__m128i(w), 8));
  return sums + Vector<Sum>(even) + Vector<Sum>(odd);
#endif
}
#include "cc/cpu/simd/int8_conv-inl.h"
}  // namespace baseline

#ifdef __aarch64__

namespace neon_dot {
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 32;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 6;
constexpr int kWordVectors = 4;

// Levels are below 128, so the signed instruction serves. It is assembly because GCC and Clang
// spell the target that its intrinsic needs differently.
TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(w));
  return sums;
}
#include "cc/cpu/simd/int8_conv-inl.h"
}  // namespace neon_dot

#else

namespace avx2 {
TFSO_BEGIN_TARGET("avx2")
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 4;
constexpr int kWordVectors = 2;

TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(a), __m256i(w));
  return sums + Vector<Sum>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}
#include "cc/cpu/simd/int8_conv-inl.h"
TFSO_END_TARGET
}  // namespace avx2

namespace avx_vnni {
TFSO_BEGIN_TARGET("avx2,avxvnni")
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 6;
constexpr int kWordVectors = 2;

TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  return Vector<Sum>(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(a), __m256i(w)));
}
#include "cc/cpu/simd/int8_conv-inl.h"
TFSO_END_TARGET
}  // namespace avx_vnni

namespace avx512 {
TFSO_BEGIN_TARGET("avx512f,avx512bw")
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 4;
constexpr int kWordVectors = 4;

TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  const __m512i pairs = _mm512_maddubs_epi16(__m512i(a), __m512i(w));
  return sums + Vector<Sum>(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
}
#include "cc/cpu/simd/int8_conv-inl.h"
TFSO_END_TARGET
}  // namespace avx512

namespace avx512_vnni {
TFSO_BEGIN_TARGET("avx512f,avx512bw,avx512vnni")
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 6;
constexpr int kWordVectors = 4;

TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  return Vector<Sum>(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(w)));
}
#include "cc/cpu/simd/int8_conv-inl.h"
TFSO_END_TARGET
}  // namespace avx512_vnni

#endif
}  // namespace

const Int8Loops& Int8Loops::For(Int8Isa isa) {
  if (isa == Int8Isa::kBaseline) return baseline::kLoops;
#ifdef __aarch64__
  if (isa == Int8Isa::kNeonDot) return neon_dot::kLoops;
#else
  if (isa == Int8Isa::kAvx2) return avx2::kLoops;
  if (isa == Int8Isa::kAvxVnni) return avx_vnni::kLoops;
  if (isa == Int8Isa::kAvx512) return avx512::kLoops;
  if (isa == Int8Isa::kAvx512Vnni) return avx512_vnni::kLoops;
#endif
  RefuseUnknown("instruction set", int(isa));
}

}  // namespace tfso::cpu
