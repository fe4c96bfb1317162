#include "cc/cpu/simd/bfloat16_conv.h"

#include "cc/cpu/simd/prelude.h"

namespace tfso::cpu {

#ifdef __x86_64__
namespace {
TFSO_BEGIN_TARGET("avx512f,avx512bw,avx512bf16")
using Sum = float;
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#include "cc/cpu/simd/vector-inl.h"
constexpr int kWordRows = 6;
constexpr int kWordVectors = 4;

// Products are exact in float32. Values below 2^-126 count as zero.
TFSO_INLINE Vector<Sum> DotWords(Vector<Sum> sums, Vector<uint32_t> a, Vector<uint32_t> w) {
  return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(w));
}
#include "cc/cpu/simd/word_tile-inl.h"
constexpr Bfloat16Loops kLoops = {kLanes<Sum>, AccumulateWordRows};
TFSO_END_TARGET
}  // namespace

const Bfloat16Loops* Bfloat16Loops::OfAvx512() { return &kLoops; }
#else
const Bfloat16Loops* Bfloat16Loops::OfAvx512() { return nullptr; }
#endif

}  // namespace tfso::cpu
