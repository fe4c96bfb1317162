// Attention without tensor cores. A thread owns one slice of one head of one place, and walks over
// the places that it meets. Its neighbours in the warp walk over the same ones, so that each row is
// fetched once for all of them.
#include <cfloat>

#include "gpu/grids/attention_kernels.h"
#include "gpu/grids/attention_operands.cuh"

namespace tfso::gpu {
namespace {

// A slice stays in registers.
constexpr int kSliceSize = 16;

template <class Real>
struct Slice {
  Real values[kSliceSize];

  // In loads of 16 bytes.
  __device__ static Slice Load(const Real* from) {
    struct {
      uint4 at[sizeof(Slice) / sizeof(uint4)];
    } pieces;
    TFSO_UNROLL_DEVICE
    for (size_t i = 0; i < sizeof(Slice) / sizeof(uint4); ++i) {
      pieces.at[i] = __ldg(reinterpret_cast<const uint4*>(from) + i);
    }
    return BitCast<Slice>(pieces);
  }

  __device__ Real Dot(const Slice& other) const {
    Real sum = 0;
    TFSO_UNROLL_DEVICE
    for (int c = 0; c < kSliceSize; ++c) sum = std::fma(values[c], other.values[c], sum);
    return sum;
  }
  __device__ void Add(Real weight, const Slice& other) {
    TFSO_UNROLL_DEVICE
    for (int c = 0; c < kSliceSize; ++c) values[c] = std::fma(weight, other.values[c], values[c]);
  }
  __device__ void Scale(Real factor) {
    TFSO_UNROLL_DEVICE
    for (int c = 0; c < kSliceSize; ++c) values[c] *= factor;
  }
};

template <class T>
using Operands = AttentionOperands<T, false>;

template <class T>
int64_t ThreadsFor(const Operands<T>& in) {
  return in.attention.sites * in.attention.heads * (in.width / kSliceSize);
}

// What a thread owns.
template <class T, class Real = RealOf<T>>
struct Share {
  const Operands<T>& in;
  int64_t place, head, first_channel;

  __device__ Share(const Operands<T>& operands, int64_t thread) : in(operands) {
    const Division by_place(thread, in.attention.sites);
    const Division by_slice(by_place.quotient, in.width / kSliceSize);
    place = by_place.remainder;
    head = by_slice.quotient;
    first_channel = by_slice.remainder * kSliceSize;
  }

  __device__ Slice<Real> FirstSlice(Part part) const {
    return Slice<Real>::Load(in.Row(part, head, place));
  }
  // This thread's channels of another place.
  __device__ Slice<Real> SliceOf(Part part, int64_t other) const {
    return Slice<Real>::Load(in.Row(part, head, other) + first_channel);
  }

  // The product of two whole heads. Of its own, the caller keeps the `first` slice in registers.
  __device__ Real Dot(const Slice<Real>& first, Part own_part, Part part, int64_t other) const {
    const Real *own = in.Row(own_part, head, place), *theirs = in.Row(part, head, other);
    Real sum = first.Dot(Slice<Real>::Load(theirs));
    TFSO_NO_UNROLL_DEVICE
    for (int64_t c = kSliceSize; c < in.width; c += kSliceSize) {
      sum += Slice<Real>::Load(own + c).Dot(Slice<Real>::Load(theirs + c));
    }
    return sum;
  }

  __device__ void Store(const Slice<Real>& slice, Real factor, T* tensor, int parts,
                        int part) const {
    T* to = tensor + in.HeadIndex(head, place, parts, part) * in.attention.depth + first_channel;
    TFSO_UNROLL_DEVICE
    for (int c = 0; c < kSliceSize; ++c) {
      if (first_channel + c < in.attention.depth) to[c] = T(slice.values[c] * factor);
    }
  }
};

template <class T, class Real = RealOf<T>>
void Attend(Device& device, Operands<T> in, T* output, Real* log_sums) {
  ForEach(device, ThreadsFor(in), [=] __device__(int64_t thread) {
    const Share<T> own(in, thread);
    const Places keys = in.attention.KeysOf(own.place, in.samples[own.place]);
    const Slice<Real> query = own.FirstSlice(kQueries);
    Real largest = std::is_same_v<Real, float> ? -FLT_MAX : -DBL_MAX;
    Real total = 0;
    Slice<Real> sum{};
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Real score = own.Dot(query, kQueries, kKeys, key) * in.score_scale;
      if (score > largest) {
        const Real shrinkage = std::exp2(largest - score);
        sum.Scale(shrinkage);
        total *= shrinkage;
        largest = score;
      }
      const Real weight = std::exp2(score - largest);
      sum.Add(weight, own.SliceOf(kValues, key));
      total += weight;
    }
    own.Store(sum, 1 / total, output, 1, 0);
    if (own.first_channel > 0) return;
    log_sums[in.HeadIndex(own.head, own.place)] = largest + std::log2(total);
  });
}

template <class T, class Real = RealOf<T>>
void Differentiate(Device& device, Operands<T> in, T* qkv_grad) {
  ForEach(device, ThreadsFor(in), [=] __device__(int64_t thread) {
    const Share<T> own(in, thread);
    const Places keys = in.attention.KeysOf(own.place, in.samples[own.place]);
    const Slice<Real> query = own.FirstSlice(kQueries), grad = own.FirstSlice(kGrads);
    const QueryTerms<Real> terms = *in.Terms(own.head, own.place);
    Slice<Real> to_query{};
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Real score = own.Dot(query, kQueries, kKeys, key) * in.score_scale;
      const Real weight = std::exp2(score - terms.log_sum);
      const Real slope = weight * (own.Dot(grad, kGrads, kValues, key) - terms.grad_dot_output);
      to_query.Add(slope, own.SliceOf(kKeys, key));
    }
    own.Store(to_query, in.scale, qkv_grad, 3, kQueries);
  });

  ForEach(device, ThreadsFor(in), [=] __device__(int64_t thread) {
    const Share<T> own(in, thread);
    const Places queries = in.attention.QueriesOf(own.place, in.samples[own.place]);
    const Slice<Real> key = own.FirstSlice(kKeys), value = own.FirstSlice(kValues);
    Slice<Real> to_key{};
    Slice<Real> to_value{};
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      const QueryTerms<Real> terms = *in.Terms(own.head, query);
      const Real score = own.Dot(key, kKeys, kQueries, query) * in.score_scale;
      const Real weight = std::exp2(score - terms.log_sum);
      const Real slope = weight * (own.Dot(value, kValues, kGrads, query) - terms.grad_dot_output);
      to_key.Add(slope, own.SliceOf(kQueries, query));
      to_value.Add(weight, own.SliceOf(kGrads, query));
    }
    own.Store(to_key, in.scale, qkv_grad, 3, kKeys);
    own.Store(to_value, Real{1}, qkv_grad, 3, kValues);
  });
}

template <class T>
Operands<T> Prepare(Device& device, const AttentionGradArgs& args) {
  return PrepareOperands<T, false>(device, args, RoundUp(args.attention.depth, kSliceSize));
}

}  // namespace

void PlainAttention(Device& device, const Attention& attention, void* output, void* log_sums) {
  WithType(attention.dtype, [&](auto zero) {
    using T = decltype(zero);
    Attend(device, Prepare<T>(device, {attention}), static_cast<T*>(output),
           static_cast<RealOf<T>*>(log_sums));
  });
}

void PlainAttentionGrad(Device& device, const AttentionGradArgs& args) {
  WithType(args.attention.dtype, [&](auto zero) {
    using T = decltype(zero);
    Differentiate(device, Prepare<T>(device, args), static_cast<T*>(args.qkv_grad));
  });
}

}  // namespace tfso::gpu
