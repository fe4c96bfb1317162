// Batch norm's passes over a block of rows.

// `add(first, second, index, column)` adds one element's two terms. A few rows are summed in
// registers, and those sums in float64, so the error does not grow with the rows.
template <class Real, class Add>
TFSO_INLINE void SumColumns(int64_t rows, int64_t width, double* sums, Add&& add) {
  constexpr int64_t kRun = 16;
  for (int64_t start = 0; start < rows; start += kRun) {
    const int64_t stop = Min(rows, start + kRun);
    ForColumns<Real>(width, [&](auto zero, int64_t column) {
      auto first = zero, second = zero;
      for (int64_t row = start; row < stop; ++row) add(first, second, row * width + column, column);
      constexpr int kCount = sizeof(zero) / sizeof(Real);
      Real parts[2][kCount];
      Store(first, parts[0]);
      Store(second, parts[1]);
      for (int i = 0; i < kCount; ++i) sums[column + i] += parts[0][i];
      for (int i = 0; i < kCount; ++i) sums[width + column + i] += parts[1][i];
    });
  }
}

template <class V, class Real>
TFSO_INLINE V BeforeActivation(V centered, const ColumnTerms<Real>& terms, int64_t column) {
  return centered * Load<V>(terms.factor + column) + Load<V>(terms.offset + column);
}

// `value` where `gate` is positive or NaN, and `value * slope` elsewhere. A slope of 0 gives
// exactly 0, even for an infinite value.
template <class V, class Real>
TFSO_INLINE V Gated(V gate, V value, Real slope) {
  const V leak = Splat<V>(slope) == V{} ? V{} : value * slope;
  return gate <= V{} ? leak : value;
}

template <class Real>
void Moments(const Real* x, int64_t rows, int64_t width, const Real* shift, double* sums) {
  SumColumns<Real>(rows, width, sums, [=](auto& sum, auto& squares, int64_t i, int64_t column) {
    using V = std::decay_t<decltype(sum)>;
    const V centered = Load<V>(x + i) - Load<V>(shift + column);
    sum += centered;
    squares += centered * centered;
  });
}

template <class Real>
void Normalize(const Real* x, int64_t rows, int64_t width, ColumnTerms<Real> terms,
               const Real* residual, Real* y) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row * width;
    ForColumns<Real>(width, [=](auto zero, int64_t c) {
      using V = decltype(zero);
      V value = BeforeActivation(Load<V>(x + at + c) - Load<V>(terms.mean + c), terms, c);
      if (residual) value += Load<V>(residual + at + c);
      Store(Gated(value, value, terms.negative_slope), y + at + c);
    });
  }
}

template <class Real>
void GradMoments(const Real* x, const Real* grad, int64_t rows, int64_t width,
                 ColumnTerms<Real> terms, double* sums) {
  SumColumns<Real>(rows, width, sums, [=](auto& sum, auto& products, int64_t i, int64_t column) {
    using V = std::decay_t<decltype(sum)>;
    const V centered = Load<V>(x + i) - Load<V>(terms.mean + column);
    const V g =
        Gated(BeforeActivation(centered, terms, column), Load<V>(grad + i), terms.negative_slope);
    sum += g;
    products += g * centered;
  });
}

template <class Real>
void NormalizeGrad(const Real* x, const Real* grad, int64_t rows, int64_t width,
                   ColumnTerms<Real> terms, const Real* center, const Real* tilt, Real* x_grad) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row * width;
    ForColumns<Real>(width, [=](auto zero, int64_t c) {
      using V = decltype(zero);
      const V centered = Load<V>(x + at + c) - Load<V>(terms.mean + c);
      const V g =
          Gated(BeforeActivation(centered, terms, c), Load<V>(grad + at + c), terms.negative_slope);
      Store((g - Load<V>(center + c) - centered * Load<V>(tilt + c)) * Load<V>(terms.factor + c),
            x_grad + at + c);
    });
  }
}

template <class Real>
constexpr BatchNormLoops<Real> kLoops = {Moments<Real>, Normalize<Real>, GradMoments<Real>,
                                         NormalizeGrad<Real>};
