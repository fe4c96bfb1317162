#include "cc/core/grids/batch_norm.h"
#include "gpu/grids/column_sums.cuh"

namespace tfso::gpu {
namespace {

// The rows that one thread of ColumnSums adds up.
constexpr int64_t kRowsInRun = 32;

template <class Real>
struct Channel {
  Real mean, factor, offset;
  Real center, tilt;  // What the gradient loses to the batch's mean and variance.

  __device__ Channel(const Normalization& norm, int64_t c, Real used_mean, Real used_variance)
      : mean(used_mean),
        factor(FactorOf(norm, c, used_variance)),
        offset(static_cast<const Real*>(norm.offset)[c]),
        center(0),
        tilt(0) {}

  __device__ Real BeforeActivation(Real x) const { return (x - mean) * factor + offset; }

  // `value` where the activation lets `x` through, and `value * slope` elsewhere. A slope of 0
  // gives exactly 0, even for an infinite value.
  __device__ Real Gated(Real x, Real value, Real slope) const {
    const Real leak = slope == 0 ? 0 : value * slope;
    return BeforeActivation(x) <= 0 ? leak : value;
  }
};

template <class T, class Real = RealOf<T>>
void Forward(Device& device, BatchNormArgs args) {
  const Normalization norm = args.norm;
  const T* x = static_cast<const T*>(norm.x);
  Real* shifts = nullptr;
  const TwoTerms<double>* sums = nullptr;
  if (norm.training && norm.rows > 0) {
    shifts = device.Scratch<Real>(norm.channels);
    ForEach(device, norm.channels,
            [=] __device__(int64_t c) { shifts[c] = MomentShift(x, norm.rows, norm.channels, c); });
    sums = ColumnSums<Real>(device, norm.rows, norm.channels, kRowsInRun,
                            [=] __device__(int64_t row, int64_t c) {
                              const Real centered = Real(x[row * norm.channels + c]) - shifts[c];
                              return TwoTerms<Real>{centered, centered * centered};
                            });
  }
  Channel<Real>* channels = device.Scratch<Channel<Real>>(norm.channels);
  ForEach(device, norm.channels, [=] __device__(int64_t c) {
    Real mean = static_cast<const Real*>(norm.mean)[c];
    Real variance = static_cast<const Real*>(norm.variance)[c];
    if (sums) FinishMoments(shifts[c], sums[c].first, sums[c].second, norm.rows, &mean, &variance);
    static_cast<Real*>(args.used_mean)[c] = mean;
    static_cast<Real*>(args.used_variance)[c] = variance;
    channels[c] = Channel<Real>(norm, c, mean, variance);
  });
  const Real slope = Real(norm.negative_slope);
  ForEach(device, norm.rows * norm.channels, [=] __device__(int64_t i) {
    const Channel<Real>& channel = channels[Division(i, norm.channels).remainder];
    const Real value = Real(x[i]);
    static_cast<T*>(args.output)[i] =
        T(channel.Gated(value, channel.BeforeActivation(value), slope));
  });
}

template <class T, class Real = RealOf<T>>
void Backward(Device& device, BatchNormGradArgs args) {
  const Normalization norm = args.norm;
  if (norm.rows == 0) {
    for (void* grad : {args.scale_grad, args.offset_grad}) {
      device.Zero(grad, norm.channels * sizeof(Real));
    }
    return;
  }
  const T* x = static_cast<const T*>(norm.x);
  const T* grad = static_cast<const T*>(args.grad);
  const Real* mean = static_cast<const Real*>(norm.mean);
  const Real* variance = static_cast<const Real*>(norm.variance);
  const Real slope = Real(norm.negative_slope);
  Channel<Real>* channels = device.Scratch<Channel<Real>>(norm.channels);
  ForEach(device, norm.channels, [=] __device__(int64_t c) {
    channels[c] = Channel<Real>(norm, c, mean[c], variance[c]);
  });
  const TwoTerms<double>* sums = ColumnSums<Real>(
      device, norm.rows, norm.channels, kRowsInRun, [=] __device__(int64_t row, int64_t c) {
        const Real value = Real(x[row * norm.channels + c]);
        const Real g = channels[c].Gated(value, Real(grad[row * norm.channels + c]), slope);
        return TwoTerms<Real>{g, g * (value - channels[c].mean)};
      });
  ForEach(device, norm.channels, [=] __device__(int64_t c) {
    const double inverse = InverseDeviation(variance[c], norm.epsilon);
    static_cast<Real*>(args.offset_grad)[c] = Real(sums[c].first);
    static_cast<Real*>(args.scale_grad)[c] = Real(sums[c].second * inverse);
    if (!norm.training) return;
    channels[c].center = Real(sums[c].first / norm.rows);
    channels[c].tilt = Real(sums[c].second * inverse * inverse / norm.rows);
  });
  ForEach(device, norm.rows * norm.channels, [=] __device__(int64_t i) {
    const Channel<Real>& channel = channels[Division(i, norm.channels).remainder];
    const Real value = Real(x[i]);
    const Real g = channel.Gated(value, Real(grad[i]), slope);
    static_cast<T*>(args.x_grad)[i] =
        T((g - channel.center - (value - channel.mean) * channel.tilt) * channel.factor);
  });
}

template <class T, class Real = RealOf<T>>
void Sum(Device& device, SumRowsArgs args) {
  if (args.rows == 0) return device.Zero(args.sums, args.channels * sizeof(T));
  const TwoTerms<double>* sums = ColumnSums<Real>(
      device, args.rows, args.channels, kRowsInRun, [=] __device__(int64_t row, int64_t c) {
        return TwoTerms<Real>{Real(static_cast<const T*>(args.x)[row * args.channels + c]), 0};
      });
  ForEach(device, args.channels,
          [=] __device__(int64_t c) { static_cast<T*>(args.sums)[c] = T(Real(sums[c].first)); });
}

}  // namespace

void BatchNorm(Device& device, const BatchNormArgs& args) {
  WithType(args.norm.dtype, [&](auto zero) { Forward<decltype(zero)>(device, args); });
}

void BatchNormGrad(Device& device, const BatchNormGradArgs& args) {
  WithType(args.norm.dtype, [&](auto zero) { Backward<decltype(zero)>(device, args); });
}

void SumRows(Device& device, const SumRowsArgs& args) {
  WithType(args.dtype, [&](auto zero) { Sum<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
