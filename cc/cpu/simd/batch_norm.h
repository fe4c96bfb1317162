// Batch norm's inner loops, over a block of [rows, width] values.
#pragma once

#include <cstdint>

namespace tfso::cpu {

// Vectors over the columns of a block, for batch norm.
template <class Real>
struct ColumnTerms {
  const Real *mean, *factor, *offset;  // Before its activation, y = (x - mean) * factor + offset.
  Real negative_slope;
};

template <class Real>
struct BatchNormLoops {
  // The loops for the chosen instruction set.
  static const BatchNormLoops& Get();

  // With d = x - shift: sums[0, width) += d, and sums[width, 2 * width) += d * d.
  void (*moments)(const Real* x, int64_t rows, int64_t width, const Real* shift, double* sums);
  // `residual`, unless it is null, is shaped like `x` and is added before the activation.
  void (*normalize)(const Real* x, int64_t rows, int64_t width, ColumnTerms<Real> terms,
                    const Real* residual, Real* y);
  // With g the gradient before the activation: sums += g, and g * (x - mean).
  void (*grad_moments)(const Real* x, const Real* grad, int64_t rows, int64_t width,
                       ColumnTerms<Real> terms, double* sums);
  // x_grad = (g - center - (x - mean) * tilt) * factor
  void (*normalize_grad)(const Real* x, const Real* grad, int64_t rows, int64_t width,
                         ColumnTerms<Real> terms, const Real* center, const Real* tilt,
                         Real* x_grad);
};

}  // namespace tfso::cpu
