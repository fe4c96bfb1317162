#include "cc/tensorflow/boxes/box_pairs.h"
#include "cc/tensorflow/registration.h"

#define TFSO_REGISTER_ROTATED_OP(name)              \
  REGISTER_OP(name)                                 \
      .Input("boxes1: T")                           \
      .Input("boxes2: T")                           \
      .Attr("T: " TFSO_FEATURE_TYPES)               \
      .Attr("mode: {'iou', 'iof', 'diou'} = 'iou'") \
      .Attr("aligned: bool = false")

namespace tfso::ops {
namespace {

TFSO_REGISTER_ROTATED_OP("SparseOps>RotatedOverlaps")
    .Output("overlaps: T")
    .SetShapeFn(InferOverlaps<BoxForm::kRotated>)
    .Doc(R"(How much N and M rotated boxes overlap: [..., N, M], or aligned [..., N].

boxes1: [..., N, 5] as x, y, dx, dy, yaw, or [..., N, 7] as x, y, z, dx, dy, dz, yaw.)");

TFSO_REGISTER_ROTATED_OP("SparseOps>RotatedOverlapsGrad")
    .Input("grad: T")
    .Output("boxes_grad: T")
    .Attr("side: int >= 0")
    .SetShapeFn(InferOverlapsGrad)
    .Doc("RotatedOverlaps's gradient to boxes1 (side 0) or boxes2 (side 1).");

TFSO_REGISTER_KERNEL("SparseOps>RotatedOverlaps", );
TFSO_REGISTER_KERNEL("SparseOps>RotatedOverlapsGrad", );

}  // namespace
}  // namespace tfso::ops
