// AVX-512F.

constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;

inline __m512 MulAdd(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
inline __m512d MulAdd(__m512d a, __m512d b, __m512d c) { return _mm512_fmadd_pd(a, b, c); }

inline __m512d SquareRoot(__m512d a) { return _mm512_maskz_sqrt_pd(0xff, a); }
inline unsigned LanesBelow(__m512d a, __m512d b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
inline unsigned LanesAtMost(__m512d a, __m512d b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
inline unsigned LanesNotZero(__m512 a) { return _mm512_cmp_ps_mask(a, __m512{}, _CMP_NEQ_UQ); }

inline void StreamStore(__m512 bits, float* to) { _mm512_stream_ps(to, bits); }
inline void FinishStreaming() { _mm_sfence(); }

constexpr int kCompactStep = 16;
inline int CompactStep(const uint32_t* entries, uint32_t index, uint32_t limit, uint32_t* inputs,
                       uint32_t* outputs) {
  const __m512i values = _mm512_loadu_si512(entries);
  const __mmask16 present = _mm512_cmplt_epu32_mask(values, _mm512_set1_epi32(limit));
  const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  const __m512i indices = _mm512_add_epi32(lanes, _mm512_set1_epi32(index));
  // Compressing straight to memory is microcoded on some processors.
  _mm512_storeu_si512(inputs, _mm512_maskz_compress_epi32(present, values));
  _mm512_storeu_si512(outputs, _mm512_maskz_compress_epi32(present, indices));
  return __builtin_popcount(present);
}

#include "cc/cpu/simd/f16c-inl.h"
