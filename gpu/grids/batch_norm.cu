// Each direction sums its columns, if it has to, and then rewrites every value.
#include "cc/core/grids/batch_norm.h"

#include "gpu/grids/column_sums.cuh"

namespace tfso::gpu {
namespace {

// The most rows that are summed before float64 takes over.
constexpr int kRowsInRun = 32;

template <class Real>
struct Channel {
  Real mean, factor, offset;

  __device__ static Channel Of(const Normalization& norm, int64_t c) {
    const Real variance = static_cast<const Real*>(norm.variance)[c];
    return {static_cast<const Real*>(norm.mean)[c], FactorOf(norm, c, variance),
            static_cast<const Real*>(norm.offset)[c]};
  }

  __device__ Real BeforeActivation(Real x) const { return (x - mean) * factor + offset; }

  // `value` where the activation lets `x` through, and `value * slope` elsewhere. A slope of 0
  // gives exactly 0, even for an infinite value.
  __device__ Real Gated(Real x, Real value, Real slope) const {
    const Real leak = slope == 0 ? 0 : value * slope;
    return BeforeActivation(x) <= 0 ? leak : value;
  }
};

// Sets the used statistics to the batch's.
template <class T>
struct Moments {
  using Real = RealOf<T>;
  using Column = Real;  // The shift.

  BatchNormArgs args;

  __device__ Real Prepare(int64_t c) const {
    return MomentShift(static_cast<const T*>(args.norm.x), args.norm.rows, args.norm.channels, c);
  }

  template <int kWidth>
  __device__ void Add(const Real (&shifts)[kWidth], int64_t row, int64_t c,
                      TwoTerms<Real> (&sums)[kWidth]) const {
    const auto x = ColumnPack<T, kWidth>::Load(args.norm.x, row * args.norm.channels + c);
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) {
      const Real centered = x[k] - shifts[k];
      sums[k].Add(TwoTerms<Real>{centered, centered * centered});
    }
  }

  __device__ void Finish(Real shift, int64_t c, const TwoTerms<double>& sums) const {
    FinishMoments(shift, sums.first, sums.second, args.norm.rows,
                  static_cast<Real*>(args.used_mean) + c,
                  static_cast<Real*>(args.used_variance) + c);
  }
};

// Writes the output, from the statistics in `args.norm`.
template <class T>
struct Normalized {
  using Real = RealOf<T>;
  using Column = Channel<Real>;

  BatchNormArgs args;
  Real slope;
  bool copies_statistics;  // To the used ones.

  __device__ Column Prepare(int64_t c, bool is_first) const {
    if (copies_statistics && is_first) {
      static_cast<Real*>(args.used_mean)[c] = static_cast<const Real*>(args.norm.mean)[c];
      static_cast<Real*>(args.used_variance)[c] = static_cast<const Real*>(args.norm.variance)[c];
    }
    return Column::Of(args.norm, c);
  }

  template <int kWidth>
  __device__ void Visit(const Column (&channels)[kWidth], int64_t index) const {
    const auto x = ColumnPack<T, kWidth>::Load(args.norm.x, index);
    ColumnPack<T, kWidth> output;
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) {
      output.values[k] = T(channels[k].Gated(x[k], channels[k].BeforeActivation(x[k]), slope));
    }
    output.Store(args.output, index);
  }
};

template <class T>
void Forward(Device& device, BatchNormArgs args) {
  Normalization& norm = args.norm;
  const bool measures = norm.training && norm.rows > 0;
  WithColumnWalk<T>(norm.rows, norm.channels, {norm.x, args.output}, [&](auto walk) {
    if (measures) {
      SumColumns(device, walk, kRowsInRun, Moments<T>{args});
      norm.mean = args.used_mean;
      norm.variance = args.used_variance;
    }
    VisitColumns(device, walk, Normalized<T>{args, RealOf<T>(norm.negative_slope), !measures});
  });
}

template <class Real>
struct ChannelGrad {
  Channel<Real> channel;
  Real center, tilt;  // What the gradient loses to the batch's mean and variance.
};

// Writes the gradients of the scale and the offset, and `channel_grads`.
template <class T>
struct GradSums {
  using Real = RealOf<T>;
  using Column = Channel<Real>;

  BatchNormGradArgs args;
  Real slope;
  ChannelGrad<Real>* channel_grads;

  __device__ Column Prepare(int64_t c) const { return Column::Of(args.norm, c); }

  template <int kWidth>
  __device__ void Add(const Column (&channels)[kWidth], int64_t row, int64_t c,
                      TwoTerms<Real> (&sums)[kWidth]) const {
    const int64_t index = row * args.norm.channels + c;
    const auto x = ColumnPack<T, kWidth>::Load(args.norm.x, index);
    const auto grad = ColumnPack<T, kWidth>::Load(args.grad, index);
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) {
      const Real g = channels[k].Gated(x[k], grad[k], slope);
      sums[k].Add(TwoTerms<Real>{g, g * (x[k] - channels[k].mean)});
    }
  }

  __device__ void Finish(const Column& channel, int64_t c, const TwoTerms<double>& sums) const {
    const Normalization& norm = args.norm;
    const double inverse =
        InverseDeviation(static_cast<const Real*>(norm.variance)[c], norm.epsilon);
    static_cast<Real*>(args.offset_grad)[c] = Real(sums.first);
    static_cast<Real*>(args.scale_grad)[c] = Real(sums.second * inverse);
    ChannelGrad<Real> grad{channel, 0, 0};
    if (norm.training) {
      grad.center = Real(sums.first / norm.rows);
      grad.tilt = Real(sums.second * inverse * inverse / norm.rows);
    }
    channel_grads[c] = grad;
  }
};

template <class T>
struct InputGrad {
  using Real = RealOf<T>;
  using Column = ChannelGrad<Real>;

  BatchNormGradArgs args;
  Real slope;
  const Column* channel_grads;

  __device__ Column Prepare(int64_t c, bool) const { return channel_grads[c]; }

  template <int kWidth>
  __device__ void Visit(const Column (&columns)[kWidth], int64_t index) const {
    const auto x = ColumnPack<T, kWidth>::Load(args.norm.x, index);
    const auto grad = ColumnPack<T, kWidth>::Load(args.grad, index);
    ColumnPack<T, kWidth> x_grad;
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) {
      const Channel<Real>& channel = columns[k].channel;
      const Real g = channel.Gated(x[k], grad[k], slope);
      x_grad.values[k] =
          T((g - columns[k].center - (x[k] - channel.mean) * columns[k].tilt) * channel.factor);
    }
    x_grad.Store(args.x_grad, index);
  }
};

template <class T, class Real = RealOf<T>>
void Backward(Device& device, const BatchNormGradArgs& args) {
  const Normalization& norm = args.norm;
  if (norm.rows == 0) {
    for (void* grad : {args.scale_grad, args.offset_grad}) {
      device.Zero(grad, norm.channels * sizeof(Real));
    }
    return;
  }
  const Real slope = Real(norm.negative_slope);
  ChannelGrad<Real>* channel_grads = device.Scratch<ChannelGrad<Real>>(norm.channels);
  WithColumnWalk<T>(norm.rows, norm.channels, {norm.x, args.grad, args.x_grad}, [&](auto walk) {
    SumColumns(device, walk, kRowsInRun, GradSums<T>{args, slope, channel_grads});
    VisitColumns(device, walk, InputGrad<T>{args, slope, channel_grads});
  });
}

template <class T>
struct PlainSums {
  using Real = RealOf<T>;
  struct Column {};

  SumRowsArgs args;

  __device__ Column Prepare(int64_t) const { return {}; }

  template <int kWidth>
  __device__ void Add(const Column (&)[kWidth], int64_t row, int64_t c,
                      TwoTerms<Real> (&sums)[kWidth]) const {
    const auto x = ColumnPack<T, kWidth>::Load(args.x, row * args.channels + c);
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) sums[k].first += x[k];
  }

  __device__ void Finish(Column, int64_t c, const TwoTerms<double>& sums) const {
    static_cast<T*>(args.sums)[c] = T(Real(sums.first));
  }
};

template <class T>
void Sum(Device& device, const SumRowsArgs& args) {
  if (args.rows == 0) return device.Zero(args.sums, args.channels * sizeof(T));
  WithColumnWalk<T>(args.rows, args.channels, {args.x},
                    [&](auto walk) { SumColumns(device, walk, kRowsInRun, PlainSums<T>{args}); });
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
