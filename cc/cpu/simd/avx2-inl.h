// AVX2 with FMA and F16C.

constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;

inline __m256 MulAdd(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }
inline __m256d MulAdd(__m256d a, __m256d b, __m256d c) { return _mm256_fmadd_pd(a, b, c); }

inline __m256d SquareRoot(__m256d a) { return _mm256_sqrt_pd(a); }
inline unsigned LanesBelow(__m256d a, __m256d b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
}
inline unsigned LanesAtMost(__m256d a, __m256d b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}
inline unsigned LanesNotZero(__m256 a) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, __m256{}, _CMP_NEQ_UQ));
}

inline void StreamStore(__m256 bits, float* to) { _mm256_stream_ps(to, bits); }
inline void FinishStreaming() { _mm_sfence(); }

// For each 8-bit mask, the indices of its set bits, one to a byte.
constexpr std::array<uint64_t, 256> kSetBits = [] {
  std::array<uint64_t, 256> table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int bit = 7; bit >= 0; --bit) {
      if (mask >> bit & 1) table[mask] = table[mask] << 8 | bit;
    }
  }
  return table;
}();

// See the baseline's CompactStep.
constexpr int kCompactStep = 8;
inline int CompactStep(const uint32_t* entries, uint32_t index, uint32_t limit, uint32_t* inputs,
                       uint32_t* outputs) {
  const __m256i values = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(entries));
  const __m256i absent =
      _mm256_cmpeq_epi32(_mm256_max_epu32(values, _mm256_set1_epi32(limit)), values);
  const int present = _mm256_movemask_ps(_mm256_castsi256_ps(absent)) ^ 0xff;
  const __m256i lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kSetBits[present]));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(inputs),
                      _mm256_permutevar8x32_epi32(values, lanes));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(outputs),
                      _mm256_add_epi32(lanes, _mm256_set1_epi32(index)));
  return __builtin_popcount(present);
}

#include "cc/cpu/simd/f16c-inl.h"
