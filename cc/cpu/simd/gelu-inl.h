// GELU and its slope, by the formula in cc/core/grids/gelu.h.

#include "cc/cpu/simd/exp2-inl.h"

using Floats = Vector<float>;

struct Normal {
  Floats bell;          // exp(-x^2 / 2)
  Floats distribution;  // Phi(x)
};

TFSO_INLINE Normal NormalAt(Floats x) {
  const Floats exponent = x * x * kBellExponent;
  // Exp2 never reaches 0, and a large x would magnify what is left.
  const Floats bell = exponent < -120.0f ? Floats{} : Exp2<false>(exponent);
  const Floats magnitude = Floats(Vector<uint32_t>(x) & 0x7fffffff);
  const Floats t = 1.0f / (magnitude * 0.25f + 1.0f);
  Floats ratio = t * TailTerm(0);
  TFSO_UNROLL for (int i = 1; i < kTailTerms; ++i) ratio = (ratio + TailTerm(i)) * t;
  const Floats tail = bell * ratio;
  return {bell, x < 0.0f ? tail : 1.0f - tail};
}

template <bool kIsGradient>
TFSO_INLINE void MapVector(const float* x, const float* grad, float* output) {
  const Floats values = Load<Floats>(x);
  const Normal normal = NormalAt(values);
  if constexpr (kIsGradient) {
    const Floats slope = normal.distribution + values * float(kPeakDensity) * normal.bell;
    Store(Load<Floats>(grad) * slope, output);
  } else {
    Store(values * normal.distribution, output);
  }
}

template <bool kIsGradient>
void Map(const float* x, const float* grad, int64_t count, float* output) {
  int64_t done = 0;
  for (; done + kLanes<float> <= count; done += kLanes<float>) {
    MapVector<kIsGradient>(x + done, grad + done, output + done);
  }
  if (done == count) return;
  float last[2][kLanes<float>] = {};
  std::copy(x + done, x + count, last[0]);
  std::copy(grad + done, grad + count, last[1]);
  MapVector<kIsGradient>(last[0], last[1], last[0]);
  std::copy_n(last[0], count - done, output + done);
}

void Forward(const float* x, int64_t count, float* output) { Map<false>(x, x, count, output); }

constexpr GeluLoops kLoops = {Forward, Map<true>};
