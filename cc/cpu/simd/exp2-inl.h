// Powers of two, for the loops of attention and GELU.

// 2^x for x up to about 0, to within 2e-7. Below -126 it is 2^-126, and NaN stays NaN. Unless
// kFuses, every instruction set gives the same bits.
template <bool kFuses = true>
TFSO_INLINE Vector<float> Exp2(Vector<float> x) {
  using V = Vector<float>;
  const V least = Splat<V>(-126.0f);
  x = least > x ? least : x;
  // Adding this rounds x to an integer, and leaves that plus a float's bias in the lowest bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  const V rounded = x + kRounder;
  const V fraction = x - (rounded - kRounder);
  // Taylor's series: ln(2)^n / n!.
  constexpr float kTerms[] = {1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f,
                              0.24022651f,   0.69314718f,   1};
  V power = Splat<V>(1.5403530e-4f);
  TFSO_UNROLL for (const float term : kTerms) {
    power = kFuses ? V(MulAdd(power, fraction, Splat<V>(term))) : power * fraction + term;
  }
  return power * V(Vector<uint32_t>(rounded) << 23);
}

TFSO_INLINE Vector<double> Exp2(Vector<double> x) {
  for (int lane = 0; lane < kLanes<double>; ++lane) x[lane] = std::exp2(x[lane]);
  return x;
}
