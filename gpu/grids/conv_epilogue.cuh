// What happens to a convolution's sums before they are stored: the bias, then batch norm, the
// residual and the activation. The arithmetic is that of the separate ops, so the bits are too.
#pragma once

#include "cc/core/grids/sparse_conv.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

template <class Real>
struct alignas(16) ChannelTerms {
  Real bias, mean, factor, offset;
};

template <class T, class Real = RealOf<T>>
struct Epilogue {
  const T* bias;
  bool normalizes;
  Normalization norm;
  Real negative_slope;
  const T* residual;
  T* output;
  int64_t channels;
  // [channels] in scratch memory, which Prepare must fill before any sum is finished. Null if the
  // sums are stored as they are.
  ChannelTerms<Real>* terms;

  Epilogue(Device& device, const SparseConvArgs& args)
      : bias(static_cast<const T*>(args.bias)),
        normalizes(args.then != nullptr),
        norm(args.then ? *args.then : Normalization{}),
        negative_slope(Real(norm.negative_slope)),
        residual(static_cast<const T*>(args.residual)),
        output(static_cast<T*>(args.output)),
        channels(args.layout.outputs()),
        terms(bias || normalizes ? device.Scratch<ChannelTerms<Real>>(channels) : nullptr) {}

  __device__ ChannelTerms<Real> TermsOf(int64_t channel) const {
    const Real added = bias ? Real(bias[channel]) : 0;
    if (!normalizes) return {added, 0, 1, 0};
    return {added, static_cast<const Real*>(norm.mean)[channel],
            FactorOf(norm, channel, static_cast<const Real*>(norm.variance)[channel]),
            static_cast<const Real*>(norm.offset)[channel]};
  }

  TFSO_SHARED int64_t channels_to_prepare() const { return terms ? channels : 0; }
  __device__ void Prepare(int64_t channel) const { terms[channel] = TermsOf(channel); }

  // `shortcut` is the residual's value at this place, and is ignored if there is none.
  __device__ Real Finished(Real sum, const ChannelTerms<Real>& channel, Real shortcut) const {
    Real value = sum + channel.bias;
    if (!normalizes) return value;
    value = (value - channel.mean) * channel.factor + channel.offset;
    if (residual) value += shortcut;
    // A slope of 0 gives exactly 0, even for an infinite value.
    const Real leak = negative_slope == 0 ? 0 : value * negative_slope;
    return value <= 0 ? leak : value;
  }

  // `place` counts the output's elements.
  __device__ void Store(int64_t place, Real sum, const ChannelTerms<Real>& channel) const {
    output[place] = T(Finished(sum, channel, residual ? Real(residual[place]) : 0));
  }

  __device__ void StorePrepared(int64_t place, Real sum, int64_t channel) const {
    Store(place, sum, terms ? terms[channel] : ChannelTerms<Real>{});
  }
};

}  // namespace tfso::gpu
