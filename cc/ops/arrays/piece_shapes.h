// The shape rules of Concat, Split and Unpack, for their device kernels and their XLA kernels.
#pragma once

#include "cc/ops/tensors.h"

namespace tfso::ops {

inline int CheckedAxis(int64_t axis, int rank) {
  TFSO_REQUIRE(rank > 0, "A scalar has no `axis` to join or cut along.");
  TFSO_REQUIRE(axis >= -rank && axis < rank, "`axis` must be in [", -rank, ", ", rank,
               ") for a tensor of rank ", rank, ", but is ", axis, ".");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// `shape_of(i)` is the shape of each of `count` values.
template <class ShapeOfValue>
TensorShape JoinedShape(int count, int axis, ShapeOfValue&& shape_of) {
  const TensorShape& first = shape_of(0);
  auto sizes = first.dim_sizes();
  for (int i = 1; i < count; ++i) {
    const TensorShape& piece = shape_of(i);
    bool fits = piece.dims() == first.dims();
    for (int a = 0; fits && a < first.dims(); ++a) {
      fits = a == axis || piece.dim_size(a) == sizes[a];
    }
    TFSO_REQUIRE(fits, "`values` must have the same shape except along axis ", axis,
                 ", but values[0] has ", first.DebugString(), " and values[", i, "] has ",
                 piece.DebugString(), ".");
    const bool overflows = __builtin_add_overflow(sizes[axis], piece.dim_size(axis), &sizes[axis]);
    TFSO_REQUIRE(!overflows, "The sizes of `values` along axis ", axis,
                 " must sum to less than 2^63, but overflow at values[", i, "].");
  }
  return MakeShape(sizes);
}

inline void RequireSplitSizes(absl::Span<const int64_t> sizes, size_t count, int64_t total) {
  // Counting down, and staying at -1 after a fault, cannot overflow as a sum could.
  int64_t left = total;
  for (int64_t size : sizes) left = size < 0 || left < 0 ? -1 : left - size;
  TFSO_REQUIRE(sizes.size() == count && left == 0, "`sizes` must be ", count,
               " numbers of at least 0 that sum to ", total, ", but are ",
               Tuple(sizes.data(), sizes.size()), ".");
}

inline TensorShape UnpackedShape(TensorShape shape, int axis, int count) {
  TFSO_REQUIRE(shape.dim_size(axis) == count, "`num` must be the size of axis ", axis,
               " of `value`, which has shape ", shape.DebugString(), ", but is ", count, ".");
  ThrowIfError(shape.RemoveDimWithStatus(axis));
  return shape;
}

}  // namespace tfso::ops
