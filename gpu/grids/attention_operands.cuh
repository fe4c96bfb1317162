// What every attention kernel reads. One launch copies each head's rows into the order of the
// places, so that a patch is one aligned stretch of memory, and finds each place's sample.
#pragma once

#include "cc/core/grids/attention.h"
#include "gpu/grids/mma_rows.cuh"

namespace tfso::gpu {

// The first three are in the order of `qkv`. The last is the gradient to the output.
enum Part { kQueries, kKeys, kValues, kGrads };

// What the gradients need of each query. It fills a piece, so that it can be copied as one.
template <class Real>
struct alignas(kPieceBytes) QueryTerms {
  Real log_sum, grad_dot_output;
};

// T is the tensors' type. For tensor cores the copies keep it, and are otherwise widened.
template <class T, bool kForTensorCores>
struct AttentionOperands {
  using Real = RealOf<T>;
  using Stored = std::conditional_t<kForTensorCores, T, Real>;

  Attention attention;
  Real scale, score_scale;
  int64_t parts;
  int64_t width;            // A head's channels, and zeros up to a whole number of pieces.
  Stored* rows;             // [parts, heads, sites, width]
  Places* samples;          // [sites]: the places of each place's sample.
  QueryTerms<Real>* terms;  // [heads, sites], or null going forward.

  AttentionOperands(Device& device, const Attention& given, int64_t padded_depth, bool has_grad)
      : attention(given),
        scale(Real(given.scale())),
        score_scale(Real(given.score_scale())),
        parts(has_grad ? 4 : 3),
        width(padded_depth),
        rows(device.Scratch<Stored>(parts * given.sites, given.heads * width)),
        samples(device.Scratch<Places>(given.sites)),
        terms(has_grad ? device.Scratch<QueryTerms<Real>>(given.heads, given.sites) : nullptr) {}

  __device__ Stored* Row(int part, int64_t head, int64_t place) const {
    return rows + ((part * attention.heads + head) * attention.sites + place) * width;
  }
  __device__ QueryTerms<Real>* Terms(int64_t head, int64_t place) const {
    return terms + head * attention.sites + place;
  }

  // Where a head of a place lies in a tensor [sites, heads], or with `parts` and `part` in one
  // [sites, parts, heads].
  __device__ int64_t HeadIndex(int64_t head, int64_t place, int parts = 1, int part = 0) const {
    const int64_t row = Clamp(attention.order[place], 0, attention.sites - 1);
    return (row * parts + part) * attention.heads + head;
  }

  __device__ static Stored AsStored(T value) {
    if constexpr (kForTensorCores && std::is_same_v<T, float>) {
      // Tensor cores would cut it off toward zero.
      return BitCast<float>(RoundToTf32(BitCast<uint32_t>(value)));
    } else {
      return Stored(value);
    }
  }

  // Neighbouring indices read neighbouring memory.
  __device__ void CopyPiece(int64_t index, const T* grad) const {
    const Division by_piece(index, width / kInPiece<Stored>);
    const Division by_head(by_piece.quotient, attention.heads);
    const Division by_part(by_head.quotient, parts);
    const int64_t head = by_head.remainder, place = by_part.quotient;
    const int part = int(by_part.remainder);
    const T* from = part == kGrads ? grad + HeadIndex(head, place) * attention.depth
                                   : static_cast<const T*>(attention.qkv) +
                                         HeadIndex(head, place, 3, part) * attention.depth;
    const int64_t first = by_piece.remainder * kInPiece<Stored>;
    Piece16<Stored> piece;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kInPiece<Stored>; ++i) {
      piece.at[i] = first + i < attention.depth ? AsStored(from[first + i]) : Stored(0.0f);
    }
    *reinterpret_cast<Piece16<Stored>*>(Row(part, head, place) + first) = piece;
  }

  // Each search starts at the place, so the result holds it even if the rows are not sorted.
  __device__ void FindSample(int64_t place) const {
    const int64_t sample = attention.SampleOf(place);
    const int64_t before = PartitionPoint(
        place, [&](int64_t step) { return attention.SampleOf(place - 1 - step) == sample; });
    const int64_t after = PartitionPoint(attention.sites - place - 1, [&](int64_t step) {
      return attention.SampleOf(place + 1 + step) == sample;
    });
    samples[place] = {place - before, place + 1 + after};
  }

  __device__ void FindTerms(int64_t index, const AttentionGradArgs& args) const {
    const Division by_head(index, attention.heads);
    const int64_t at = HeadIndex(by_head.remainder, by_head.quotient);
    const T* grad = static_cast<const T*>(args.grad) + at * attention.depth;
    const T* output = static_cast<const T*>(args.output) + at * attention.depth;
    Real dot = 0;
    for (int64_t c = 0; c < attention.depth; ++c) dot += Real(AsStored(grad[c])) * Real(output[c]);
    // Bytes of padding are copied too, so they are written.
    Piece16<Real> piece{{static_cast<const Real*>(args.log_sums)[at], dot}};
    *reinterpret_cast<Piece16<Real>*>(Terms(by_head.remainder, by_head.quotient)) = piece;
  }
};

// Going forward, `args` has only its `attention`.
template <class T, bool kForTensorCores>
AttentionOperands<T, kForTensorCores> PrepareOperands(Device& device, AttentionGradArgs args,
                                                      int64_t width) {
  using Operands = AttentionOperands<T, kForTensorCores>;
  const Operands in(device, args.attention, width, args.grad != nullptr);
  const int64_t sites = args.attention.sites, heads = sites * args.attention.heads;
  const int64_t terms_end = sites + (args.grad ? heads : 0);
  const int64_t pieces = in.parts * heads * (width / kInPiece<typename Operands::Stored>);
  // The searches take longest, so they start first.
  ForEach(device, terms_end + pieces, [=] __device__(int64_t i) {
    if (i < sites) {
      in.FindSample(i);
    } else if (i < terms_end) {
      in.FindTerms(i - sites, args);
    } else {
      in.CopyPiece(i - terms_end, static_cast<const T*>(args.grad));
    }
  });
  return in;
}

}  // namespace tfso::gpu
