// Layer norm and its gradient. Each pass goes over all rows of the block before the next begins, so
// that the processor can overlap the rows' long chains of additions.

// Adds the upper half of the lanes to the lower half, until one is left.
template <class Real, int kWidth>
TFSO_INLINE Real AddLanes(typename VectorOf<Real, kWidth>::Type lanes) {
  if constexpr (kWidth == 2) {
    return lanes[0] + lanes[1];
  } else {
    typename VectorOf<Real, kWidth / 2>::Type halves[2];
    std::memcpy(halves, &lanes, sizeof(lanes));
    return AddLanes<Real, kWidth / 2>(halves[0] + halves[1]);
  }
}

// The mean of `term(zero, channel)`, where `zero` is a vector or a scalar. It keeps a cache line of
// sums however wide a vector is, so that every instruction set adds in the same order.
template <class Real, class Term>
TFSO_INLINE Real MeanOf(int64_t channels, Term&& term) {
  constexpr int kVectors = kLine<Real> / kLanes<Real>;
  Vector<Real> sums[kVectors] = {};
  int64_t c = 0;
  for (; c + kLine<Real> <= channels; c += kLine<Real>) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] += term(Vector<Real>{}, c + v * kLanes<Real>);
    }
  }
  Real rest = 0;
  for (; c < channels; ++c) rest += term(Real{}, c);
  TFSO_UNROLL for (int half = kVectors / 2; half > 0; half /= 2) {
    TFSO_UNROLL for (int v = 0; v < half; ++v) sums[v] += sums[v + half];
  }
  return (AddLanes<Real, kLanes<Real>>(sums[0]) + rest) / Real(channels);
}

template <class Real>
struct RowMoments {
  const Real* x;
  Real first, mean, inverse_deviation;  // The mean is that of x - first.

  template <class V>
  TFSO_INLINE V Centered(V /*zero*/, int64_t channel) const {
    return Load<V>(x + channel) - first - mean;
  }
  template <class V>
  TFSO_INLINE V Normalized(V zero, int64_t channel) const {
    return Centered(zero, channel) * inverse_deviation;
  }
};

template <class Real>
void FindMoments(const RowBlock<Real>& block, RowMoments<Real>* moments) {
  for (int64_t r = 0; r < block.rows; ++r) {
    const Real* x = block.x + r * block.channels;
    const Real mean = MeanOf<Real>(
        block.channels, [=](auto zero, int64_t c) { return Load<decltype(zero)>(x + c) - x[0]; });
    moments[r] = {x, x[0], mean, 0};
  }
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowMoments<Real> row = moments[r];
    const Real variance = MeanOf<Real>(block.channels, [=](auto zero, int64_t c) {
      return row.Centered(zero, c) * row.Centered(zero, c);
    });
    moments[r].inverse_deviation = 1 / std::sqrt(variance + block.epsilon);
  }
}

template <class Real>
void Forward(const RowBlock<Real>& block, const Real* offset, Real* output) {
  RowMoments<Real> moments[kMostRowsToNormalize];
  FindMoments(block, moments);
  const Real* scale = block.scale;
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowMoments<Real> row = moments[r];
    Real* to = output + r * block.channels;
    ForColumns<Real>(block.channels, [=](auto zero, int64_t c) {
      using V = decltype(zero);
      Store(row.Normalized(zero, c) * Load<V>(scale + c) + Load<V>(offset + c), to + c);
    });
  }
}

template <class Real>
void Backward(const RowBlock<Real>& block, const Real* grad, Real* x_grad, Real* sums) {
  RowMoments<Real> moments[kMostRowsToNormalize];
  FindMoments(block, moments);
  const int64_t channels = block.channels;
  const auto scaled_grad = [grad, channels, scale = block.scale](auto zero, int64_t r, int64_t c) {
    return Load<decltype(zero)>(grad + r * channels + c) * Load<decltype(zero)>(scale + c);
  };

  // Every value also moves its row's mean and variance, which gives these two terms.
  Real centers[kMostRowsToNormalize], tilts[kMostRowsToNormalize];
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowMoments<Real> row = moments[r];
    centers[r] =
        MeanOf<Real>(channels, [=](auto zero, int64_t c) { return scaled_grad(zero, r, c); });
    tilts[r] = MeanOf<Real>(channels, [=](auto zero, int64_t c) {
      return scaled_grad(zero, r, c) * row.Normalized(zero, c);
    });
  }

  std::fill_n(sums, 2 * channels, Real{0});
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowMoments<Real> row = moments[r];
    const Real center = centers[r], tilt = tilts[r];
    ForColumns<Real>(channels, [=](auto zero, int64_t c) {
      using V = decltype(zero);
      const V normalized = row.Normalized(zero, c);
      const V given = Load<V>(grad + r * channels + c);
      Store((scaled_grad(zero, r, c) - center - normalized * tilt) * row.inverse_deviation,
            x_grad + r * channels + c);
      Store(Load<V>(sums + c) + given * normalized, sums + c);
      Store(Load<V>(sums + channels + c) + given, sums + channels + c);
    });
  }
}

template <class Real>
constexpr LayerNormLoops<Real> kLoops = {Forward<Real>, Backward<Real>};
