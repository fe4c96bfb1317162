#include "cc/core/boxes/rotated_overlaps.h"

#include "cc/ops/boxes/box_pairs.h"
#include "cc/ops/kernel.h"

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

template <class Device>
class RotatedPairsOp : public Kernel<Device> {
 public:
  explicit RotatedPairsOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        kind_(ChoiceAttr(c, "mode", RotatedOverlapNamed)),
        aligned_(Attr<bool>(c, "aligned")) {}

 protected:
  TensorShape PairShape(OpKernelContext* context) const {
    return ops::PairShape(context, BoxForm::kRotated, aligned_);
  }

  RotatedOverlapsArgs Args(OpKernelContext* context, const Tensor& output) const {
    const Tensor& first = context->input(0);
    const DType dtype = FeatureType(first);
    const int columns = first.dim_size(first.dims() - 1);
    return {kind_,
            PairLayout(context, aligned_),
            {{{dtype, first.data()}, columns}, {{dtype, context->input(1).data()}, columns}},
            {dtype, output.data()}};
  }

 private:
  const RotatedOverlap kind_;
  const bool aligned_;
};

template <class Device>
class RotatedOverlapsOp : public RotatedPairsOp<Device> {
  using RotatedPairsOp<Device>::RotatedPairsOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& output = device.Output(0, this->PairShape(context));
    if (output.NumElements() > 0) RotatedOverlaps(device, this->Args(context, output));
  }
};

template <class Device>
class RotatedOverlapsGradOp : public RotatedPairsOp<Device> {
 public:
  explicit RotatedOverlapsGradOp(OpKernelConstruction* c)
      : RotatedPairsOp<Device>(c), side_(FlagAttr(c, "side")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& grad = context->input(2);
    RequireShape(grad, "grad", this->PairShape(context), "the boxes");
    const Tensor& output = device.Output(0, context->input(side_).shape());
    if (grad.NumElements() == 0) return device.Zero(output.data(), output.TotalBytes());
    RotatedOverlapsGrad(device,
                        {this->Args(context, output), side_, {FeatureType(grad), grad.data()}});
  }

  const int side_;
};

TFSO_REGISTER_KERNEL("SparseOps>RotatedOverlaps", RotatedOverlapsOp, );
TFSO_REGISTER_KERNEL("SparseOps>RotatedOverlapsGrad", RotatedOverlapsGradOp, );

}  // namespace
}  // namespace tfso::ops
