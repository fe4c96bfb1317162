// What BboxOverlaps's device kernels and XLA kernels share.
#pragma once

#include "cc/core/boxes/bbox_overlaps.h"
#include "cc/ops/tensors.h"

namespace tfso::ops {

struct OverlapAttrs {
  Overlap kind;
  bool aligned;
  int offset;

  explicit OverlapAttrs(OpKernelConstruction* c)
      : kind(ChoiceAttr(c, "mode", OverlapNamed)),
        aligned(Attr<bool>(c, "aligned")),
        offset(Flag(c, "offset")) {}

  // An integer attribute that must be 0 or 1.
  static int Flag(OpKernelConstruction* c, const char* name) {
    const int64_t value = Attr<int64_t>(c, name);
    if (value > 1) {
      c->CtxFailure(
          absl::InvalidArgumentError(Message("`", name, "` must be 0 or 1, but is ", value, ".")));
    }
    return value == 1 ? 1 : 0;
  }
};

inline Sizes SizesOf(const TensorShape& shape) {
  const auto sizes = shape.dim_sizes();
  return {sizes.begin(), sizes.end()};
}

}  // namespace tfso::ops
