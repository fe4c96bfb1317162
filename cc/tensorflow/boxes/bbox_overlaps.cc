#include "cc/tensorflow/boxes/box_pairs.h"
#include "cc/tensorflow/registration.h"

#define TFSO_REGISTER_OVERLAP_OP(name)                              \
  REGISTER_OP(name)                                                 \
      .Input("boxes1: T")                                           \
      .Input("boxes2: T")                                           \
      .Attr("T: " TFSO_FEATURE_TYPES)                               \
      .Attr("mode: {'iou', 'iof', 'giou', 'diou', 'ciou'} = 'iou'") \
      .Attr("aligned: bool = false")                                \
      .Attr("offset: int >= 0 = 0")

namespace tfso::ops {
namespace {

TFSO_REGISTER_OVERLAP_OP("SparseOps>BboxOverlaps")
    .Output("overlaps: T")
    .SetShapeFn(InferOverlaps<BoxForm::kCorners>)
    .Doc(R"(How much boxes [..., N, 4] and [..., M, 4] overlap: [..., N, M], or aligned [..., N].

offset: 0 or 1, added to every width and height.)");

TFSO_REGISTER_OVERLAP_OP("SparseOps>BboxOverlapsGrad")
    .Input("grad: T")
    .Output("boxes_grad: T")
    .Attr("side: int >= 0")
    .SetShapeFn(InferOverlapsGrad)
    .Doc("BboxOverlaps's gradient to boxes1 (side 0) or boxes2 (side 1).");

TFSO_REGISTER_KERNEL("SparseOps>BboxOverlaps", );
TFSO_REGISTER_KERNEL("SparseOps>BboxOverlapsGrad", );

}  // namespace
}  // namespace tfso::ops
