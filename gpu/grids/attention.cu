// A thread owns one slice of one head of one place, and walks over the places that it meets. Its
// neighbours in the warp walk over the same ones, so that each row is fetched once for all of them.
// Heads are first copied into the order of the places. No tensor cores are used.
#include "cc/core/grids/attention.h"

#include "cc/core/float_values.h"
#include "gpu/launch.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// A slice stays in registers. The published networks' heads are exactly one.
constexpr int kSliceSize = 16;

template <class Real>
struct alignas(16) Slice {
  Real values[kSliceSize];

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

// What a thread owns.
struct Share {
  int64_t place, head, slice;
};

struct Plan {
  Attention attention;
  const int64_t* order;  // The row at each place.
  int64_t slices;        // In a head.

  TFSO_SHARED int64_t threads() const { return attention.sites * attention.heads * slices; }

  __device__ Share ShareOf(int64_t thread) const {
    const Division by_place(thread, attention.sites);
    const Division by_slice(by_place.quotient, slices);
    return {by_place.remainder, by_slice.quotient, by_slice.remainder};
  }

  // Each search starts at the place itself, which so lies inside even if the rows are not sorted.
  __device__ Places SampleAround(int64_t place) const {
    const int64_t sample = attention.SampleOf(place);
    const int64_t before = PartitionPoint(
        place, [&](int64_t step) { return attention.SampleOf(place - 1 - step) == sample; });
    const int64_t after = PartitionPoint(attention.sites - place - 1, [&](int64_t step) {
      return attention.SampleOf(place + 1 + step) == sample;
    });
    return {place - before, place + 1 + after};
  }

  // In a tensor [sites, heads].
  __device__ int64_t HeadIndex(int64_t place, int64_t head) const {
    return order[place] * attention.heads + head;
  }

  // Where a share's slice starts in a tensor [sites, parts, heads, depth].
  __device__ int64_t StartOf(const Share& share, int parts, int part) const {
    return (order[share.place] * parts + part) * attention.channels() +
           share.head * attention.depth + share.slice * kSliceSize;
  }
  __device__ bool HasChannel(const Share& share, int c) const {
    return share.slice * kSliceSize + c < attention.depth;
  }

  template <class Real>
  __device__ void Store(const Share& share, const Slice<Real>& slice, Real factor, void* tensor,
                        int parts, int part) const {
    const FloatOutput output{attention.dtype, tensor};
    const int64_t start = StartOf(share, parts, part);
    TFSO_UNROLL_DEVICE
    for (int c = 0; c < kSliceSize; ++c) {
      if (HasChannel(share, c)) output.Set(start + c, slice.values[c] * factor);
    }
  }
};

// The queries, keys, values or output gradients, as [heads, slices, places], padded with zeros.
template <class Real>
struct Heads {
  Slice<Real>* data;
  int64_t sites, slices;

  __device__ Slice<Real>& At(int64_t head, int64_t slice, int64_t place) const {
    return data[(head * slices + slice) * sites + place];
  }
};

// One whole head of one place. Only its first slice is kept in registers.
template <class Real>
struct OwnHead {
  Heads<Real> heads;
  int64_t head, place;
  Slice<Real> first;

  __device__ OwnHead(const Heads<Real>& all, const Share& share)
      : heads(all), head(share.head), place(share.place), first(all.At(head, 0, place)) {}

  __device__ Real Dot(const Heads<Real>& others, int64_t other) const {
    Real sum = first.Dot(others.At(head, 0, other));
    for (int64_t s = 1; s < heads.slices; ++s) {
      sum += heads.At(head, s, place).Dot(others.At(head, s, other));
    }
    return sum;
  }
};

Plan MakePlan(Device& device, Attention attention) {
  int64_t* rows = device.Scratch<int64_t>(attention.sites);
  ForEach(device, attention.sites, [=] __device__(int64_t row) { rows[row] = row; });
  const uint64_t* codes = reinterpret_cast<const uint64_t*>(attention.codes);
  return {attention, SortPairs(device, codes, rows, attention.sites, 64).values,
          CeilDiv(attention.depth, kSliceSize)};
}

template <class Real>
Heads<Real> Gather(Device& device, Plan plan, const void* tensor, int parts, int part,
                   Real factor) {
  const Heads<Real> heads{device.Scratch<Slice<Real>>(plan.threads()), plan.attention.sites,
                          plan.slices};
  const FloatValues values{plan.attention.dtype, tensor};
  ForEach(device, plan.threads() * kSliceSize, [=] __device__(int64_t i) {
    const Share share = plan.ShareOf(i / kSliceSize);
    const int c = i % kSliceSize;
    heads.At(share.head, share.slice, share.place).values[c] =
        plan.HasChannel(share, c) ? Real(values[plan.StartOf(share, parts, part) + c]) * factor : 0;
  });
  return heads;
}

template <class Real>
struct Operands {
  Heads<Real> queries, keys, values;

  Operands(Device& device, const Plan& plan)
      : queries(Gather<Real>(device, plan, plan.attention.qkv, 3, 0, plan.attention.score_scale())),
        keys(Gather<Real>(device, plan, plan.attention.qkv, 3, 1, 1)),
        values(Gather<Real>(device, plan, plan.attention.qkv, 3, 2, 1)) {}
};

template <class Real>
void Attend(Device& device, Plan plan, void* output, Real* log_sums) {
  const Operands<Real> in(device, plan);
  ForEach(device, plan.threads(), [=] __device__(int64_t thread) {
    const Share own = plan.ShareOf(thread);
    const Places keys = plan.attention.KeysOf(own.place, plan.SampleAround(own.place));
    const OwnHead<Real> query(in.queries, own);
    Real largest = query.Dot(in.keys, keys.begin);
    Real total = 0;
    Slice<Real> sum{};
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Real score = query.Dot(in.keys, key);
      if (score > largest) {
        const Real shrinkage = std::exp2(largest - score);
        sum.Scale(shrinkage);
        total *= shrinkage;
        largest = score;
      }
      const Real weight = std::exp2(score - largest);
      sum.Add(weight, in.values.At(own.head, own.slice, key));
      total += weight;
    }
    plan.Store(own, sum, 1 / total, output, 1, 0);
    if (own.slice == 0) log_sums[plan.HeadIndex(own.place, own.head)] = largest + std::log2(total);
  });
}

// What the gradients need of each query, as [heads, places].
template <class Real>
struct QueryTerms {
  Real log_sum, grad_dot_output;
};

template <class Real>
const QueryTerms<Real>* FindQueryTerms(Device& device, Plan plan, AttentionGradArgs args) {
  const Attention attention = plan.attention;
  auto* terms = device.Scratch<QueryTerms<Real>>(attention.heads, attention.sites);
  ForEach(device, attention.heads * attention.sites, [=] __device__(int64_t i) {
    const Division at(i, attention.sites);
    const int64_t head = plan.HeadIndex(at.remainder, at.quotient);
    const FloatValues grad{attention.dtype, args.grad};
    const FloatValues output{attention.dtype, args.output};
    Real dot = 0;
    for (int64_t c = head * attention.depth; c < (head + 1) * attention.depth; ++c) {
      dot += Real(grad[c]) * Real(output[c]);
    }
    terms[i] = {static_cast<const Real*>(args.log_sums)[head], dot};
  });
  return terms;
}

template <class Real>
void Differentiate(Device& device, Plan plan, AttentionGradArgs args) {
  const Operands<Real> in(device, plan);
  const Heads<Real> grads = Gather<Real>(device, plan, args.grad, 1, 0, 1);
  const QueryTerms<Real>* terms = FindQueryTerms<Real>(device, plan, args);
  const Real query_scale = plan.attention.scale();
  // The keys' gradients are summed from queries that were scaled for scores.
  const Real key_scale = plan.attention.scale() / plan.attention.score_scale();
  void* qkv_grad = args.qkv_grad;

  ForEach(device, plan.threads(), [=] __device__(int64_t thread) {
    const Share own = plan.ShareOf(thread);
    const Places keys = plan.attention.KeysOf(own.place, plan.SampleAround(own.place));
    const OwnHead<Real> query(in.queries, own);
    const OwnHead<Real> grad(grads, own);
    const QueryTerms<Real> term = terms[own.head * plan.attention.sites + own.place];
    Slice<Real> sum{};
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Real weight = std::exp2(query.Dot(in.keys, key) - term.log_sum);
      const Real slope = weight * (grad.Dot(in.values, key) - term.grad_dot_output);
      sum.Add(slope, in.keys.At(own.head, own.slice, key));
    }
    plan.Store(own, sum, query_scale, qkv_grad, 3, 0);
  });

  ForEach(device, plan.threads(), [=] __device__(int64_t thread) {
    const Share own = plan.ShareOf(thread);
    const Places queries = plan.attention.QueriesOf(own.place, plan.SampleAround(own.place));
    const OwnHead<Real> key(in.keys, own);
    const OwnHead<Real> value(in.values, own);
    Slice<Real> to_key{};
    Slice<Real> to_value{};
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      const QueryTerms<Real> term = terms[own.head * plan.attention.sites + query];
      const Real weight = std::exp2(key.Dot(in.queries, query) - term.log_sum);
      const Real slope = weight * (value.Dot(grads, query) - term.grad_dot_output);
      to_key.Add(slope, in.queries.At(own.head, own.slice, query));
      to_value.Add(weight, grads.At(own.head, own.slice, query));
    }
    plan.Store(own, to_key, key_scale, qkv_grad, 3, 1);
    plan.Store(own, to_value, Real{1}, qkv_grad, 3, 2);
  });
}

}  // namespace

void PatchAttention(Device& device, const Attention& attention, void* output, void* log_sums) {
  WithReal(attention.dtype, [&](auto real) {
    Attend(device, MakePlan(device, attention), output, static_cast<decltype(real)*>(log_sums));
  });
}

void PatchAttentionGrad(Device& device, const AttentionGradArgs& args) {
  WithReal(args.attention.dtype, [&](auto real) {
    Differentiate<decltype(real)>(device, MakePlan(device, args.attention), args);
  });
}

}  // namespace tfso::gpu
