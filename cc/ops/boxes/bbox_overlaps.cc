#include "cc/ops/boxes/bbox_overlaps.h"

#include "cc/ops/kernel.h"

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

template <class Device>
class OverlapOp : public Kernel<Device> {
 public:
  explicit OverlapOp(OpKernelConstruction* c) : Kernel<Device>(c), attrs_(c) {}

 protected:
  TensorShape PairShape(OpKernelContext* context) const {
    return ops::PairShape(context, BoxForm::kCorners, attrs_.aligned);
  }

  BboxOverlapsArgs Args(OpKernelContext* context, const Tensor& output) const {
    const Tensor& first = context->input(0);
    const Tensor& second = context->input(1);
    return {FeatureType(first),
            attrs_.kind,
            attrs_.offset,
            PairLayout(context, attrs_.aligned),
            {first.data(), second.data()},
            output.data()};
  }

 private:
  const OverlapAttrs attrs_;
};

template <class Device>
class BboxOverlapsOp : public OverlapOp<Device> {
  using OverlapOp<Device>::OverlapOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& output = device.Output(0, this->PairShape(context));
    if (output.NumElements() > 0) BboxOverlaps(device, this->Args(context, output));
  }
};

template <class Device>
class BboxOverlapsGradOp : public OverlapOp<Device> {
 public:
  explicit BboxOverlapsGradOp(OpKernelConstruction* c)
      : OverlapOp<Device>(c), side_(FlagAttr(c, "side")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& grad = context->input(2);
    RequireShape(grad, "grad", this->PairShape(context), "the boxes");
    const Tensor& output = device.Output(0, context->input(side_).shape());
    if (grad.NumElements() == 0) return device.Zero(output.data(), output.TotalBytes());
    BboxOverlapsGrad(device, {this->Args(context, output), side_, grad.data()});
  }

  const int side_;
};

TFSO_REGISTER_KERNEL("SparseOps>BboxOverlaps", BboxOverlapsOp, );
TFSO_REGISTER_KERNEL("SparseOps>BboxOverlapsGrad", BboxOverlapsGradOp, );

}  // namespace
}  // namespace tfso::ops
