// output = activation((x - mean) / sqrt(variance + epsilon) * scale + offset), over rows.
//
// In training, a channel with rows 1 and 3 has mean 2 and variance 1. With epsilon 0, scale 5 and
// offset 1 it becomes -4 and 6, and after ReLU 0 and 6.
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

// Vectors over channels are float64 for float64 features, and float32 otherwise.
struct Normalization {
  DType dtype;
  int64_t rows, channels;
  const void* x;  // [rows, channels]
  const void *scale, *offset, *mean, *variance;
  double epsilon;
  double negative_slope;  // 1 for no activation, 0 for ReLU.
  bool training;
};

struct BatchNormArgs {
  Normalization norm;
  void* output;  // May be `x`.
  // The statistics that were used: the batch's (biased) when training on at least one row,
  // otherwise the given ones.
  void *used_mean, *used_variance;
};

TFSO_KERNEL(void BatchNorm(Device& device, const BatchNormArgs& args));

struct BatchNormGradArgs {
  Normalization norm;  // With the statistics that were used.
  const void* grad;
  void* x_grad;  // May be `grad`.
  void *scale_grad, *offset_grad;
};

TFSO_KERNEL(void BatchNormGrad(Device& device, const BatchNormGradArgs& args));

// The sum of each channel over all rows, which is a bias's gradient.
struct SumRowsArgs {
  DType dtype;
  int64_t rows, channels;
  const void* x;
  void* sums;  // [channels], of `dtype`.
};

TFSO_KERNEL(void SumRows(Device& device, const SumRowsArgs& args));

// A rough mean of one channel, from a few evenly spread rows. The moments are summed from
// x - shift, because squares of large values would lose a small variance to rounding.
template <class T>
TFSO_SHARED RealOf<T> MomentShift(const T* x, int64_t rows, int64_t channels, int64_t channel) {
  constexpr int kMostSamples = 16;
  const int64_t samples = rows < kMostSamples ? rows : kMostSamples;
  const int64_t step = rows < kMostSamples ? 1 : rows / kMostSamples;
  // All are loaded before any is added, so that a GPU thread waits for memory only once.
  T values[kMostSamples] = {};
  for (int i = 0; i < kMostSamples; ++i) {
    if (i < samples) values[i] = x[step * i * channels + channel];
  }
  double sum = 0;
  for (const T value : values) sum += RealOf<T>(value);
  return static_cast<RealOf<T>>(sum / samples);
}

// The mean and the biased variance, from the sums of x - shift and of its square.
template <class Real>
TFSO_SHARED void FinishMoments(double shift, double sum, double squares, int64_t rows, Real* mean,
                               Real* variance) {
  const double offset = sum / rows;
  const double spread = squares / rows - offset * offset;
  *mean = static_cast<Real>(shift + offset);
  *variance = static_cast<Real>(spread < 0 ? 0 : spread);
}

TFSO_SHARED double InverseDeviation(double variance, double epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}

// What a channel's x - mean is multiplied by.
template <class Real>
TFSO_SHARED Real FactorOf(const Normalization& norm, int64_t channel, Real variance) {
  return Real(static_cast<const Real*>(norm.scale)[channel] *
              InverseDeviation(variance, norm.epsilon));
}

}  // namespace tfso
