// A team of neighbouring lanes takes one row. It passes over the row several times, but only the
// first pass reaches beyond the cache.
#include "cc/core/grids/layer_norm.h"

#include "cc/core/long_sum.h"
#include "gpu/grids/column_sums.cuh"
#include "gpu/warp.cuh"

namespace tfso::gpu {
namespace {

constexpr int kThreads = 128;

template <class Real>
struct RowMoments {
  Real first, mean, inverse_deviation;  // The mean is that of x - first.

  __device__ Real Normalized(Real x) const { return (x - first - mean) * inverse_deviation; }
};

template <class T>
struct RowPlan {
  using Real = RealOf<T>;

  int64_t rows, channels;
  int team_size;
  const T* x;
  const Real* scale;
  Real epsilon;
  T* output;

  const Real* offset;         // Only going forward.
  const T* grad;              // Only going backward, as is the next.
  RowMoments<Real>* moments;  // [rows], for the gradient to the scale.

  RowPlan(const RowNormalization& norm, void* results)
      : rows(norm.rows),
        channels(norm.channels),
        // Eight lanes read at least half a sector, and narrow rows leave more lanes too little.
        team_size(channels <= 96    ? 8
                  : channels <= 192 ? 16
                                    : kLanes),
        x(static_cast<const T*>(norm.x)),
        scale(static_cast<const Real*>(norm.scale)),
        epsilon(Real(norm.epsilon)),
        output(static_cast<T*>(results)),
        offset(nullptr),
        grad(nullptr),
        moments(nullptr) {}

  int64_t blocks() const { return CeilDiv(rows, kThreads / team_size); }
};

// A team past the last row has no channels, but still takes part in its warp's shuffles.
template <class T, class Real = RealOf<T>>
struct Team {
  const RowPlan<T>& plan;
  int64_t row, start, end;
  int member;

  __device__ explicit Team(const RowPlan<T>& given)
      : plan(given),
        row(int64_t{blockIdx.x} * (kThreads / plan.team_size) + threadIdx.x / plan.team_size),
        start(row * plan.channels),
        end(row < plan.rows ? plan.channels : 0),
        member(threadIdx.x % plan.team_size) {}

  __device__ Real X(int64_t channel) const { return Real(plan.x[start + channel]); }

  template <class Body>
  __device__ void ForOwnChannels(Body body) const {
    TFSO_OVERLAP_LOADS
    for (int64_t c = member; c < end; c += plan.team_size) body(c);
  }

  template <class Term>
  __device__ Real MeanOf(Term term) const {
    Real sum = 0;
    ForOwnChannels([&](int64_t c) { sum += term(c); });
    for (int distance = 1; distance < plan.team_size; distance *= 2) {
      sum += __shfl_xor_sync(kAllLanes, sum, distance);
    }
    return sum / Real(plan.channels);
  }

  __device__ RowMoments<Real> Moments() const {
    const Real first = end > 0 ? X(0) : 0;
    const Real mean = MeanOf([&](int64_t c) { return X(c) - first; });
    const Real variance = MeanOf([&](int64_t c) {
      const Real centered = X(c) - first - mean;
      return centered * centered;
    });
    return {first, mean, 1 / std::sqrt(variance + plan.epsilon)};
  }
};

template <class T>
__global__ void __launch_bounds__(kThreads) NormalizeRows(RowPlan<T> plan) {
  const Team<T> team(plan);
  const auto moments = team.Moments();
  __syncwarp();  // The output may replace the first value, which every member has read.
  team.ForOwnChannels([&](int64_t c) {
    plan.output[team.start + c] = T(moments.Normalized(team.X(c)) * plan.scale[c] + plan.offset[c]);
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads) DifferentiateRows(RowPlan<T> plan) {
  using Real = RealOf<T>;
  const Team<T> team(plan);
  const RowMoments<Real> moments = team.Moments();
  const auto scaled_grad = [&](int64_t c) {
    return Real(plan.grad[team.start + c]) * plan.scale[c];
  };
  // Every value also moves its row's mean and variance, which gives these two terms.
  const Real center = team.MeanOf(scaled_grad);
  const Real tilt =
      team.MeanOf([&](int64_t c) { return scaled_grad(c) * moments.Normalized(team.X(c)); });
  team.ForOwnChannels([&](int64_t c) {
    const Real rest = scaled_grad(c) - center - moments.Normalized(team.X(c)) * tilt;
    plan.output[team.start + c] = T(rest * moments.inverse_deviation);
  });
  if (team.member == 0 && team.row < plan.rows) plan.moments[team.row] = moments;
}

// The job that SumColumns needs for the gradients to the scale and the offset.
template <class T>
struct VectorGradients {
  using Real = RealOf<T>;
  struct Column {};

  RowPlan<T> plan;
  Real *scale_grad, *offset_grad;

  __device__ Column Prepare(int64_t) const { return {}; }
  __device__ void Add(const Column (&)[1], int64_t row, int64_t column,
                      TwoTerms<Real> (&sums)[1]) const {
    const int64_t at = row * plan.channels + column;
    const Real grad = Real(plan.grad[at]);
    sums[0].Add(TwoTerms<Real>{grad * plan.moments[row].Normalized(Real(plan.x[at])), grad});
  }
  __device__ void Finish(Column, int64_t column, const TwoTerms<double>& sums) const {
    scale_grad[column] = Real(sums.first);
    offset_grad[column] = Real(sums.second);
  }
};

}  // namespace

void LayerNorm(Device& device, const RowNormalization& norm, const void* offset, void* output) {
  WithType(norm.dtype, [&](auto zero) {
    using T = decltype(zero);
    RowPlan<T> plan(norm, output);
    plan.offset = static_cast<const RealOf<T>*>(offset);
    Launch(device, NormalizeRows<T>, plan.blocks(), kThreads, plan);
  });
}

void LayerNormGrad(Device& device, const LayerNormGradArgs& args) {
  WithType(args.norm.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Real = RealOf<T>;
    RowPlan<T> plan(args.norm, args.x_grad);
    plan.grad = static_cast<const T*>(args.grad);
    plan.moments = device.Scratch<RowMoments<Real>>(plan.rows);
    Launch(device, DifferentiateRows<T>, plan.blocks(), kThreads, plan);
    SumColumns(device, ColumnWalk<1>::Over(plan.rows, plan.channels), kSumRun,
               VectorGradients<T>{plan, static_cast<Real*>(args.scale_grad),
                                  static_cast<Real*>(args.offset_grad)});
  });
}

}  // namespace tfso::gpu
