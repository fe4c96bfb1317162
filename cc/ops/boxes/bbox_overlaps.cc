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

absl::Status InferOverlaps(InferenceContext* c) {
  bool aligned;
  TF_RETURN_IF_ERROR(c->GetAttr("aligned", &aligned));
  ShapeHandle batch[2], output;
  DimensionHandle count[2];
  for (int side : {0, 1}) {
    ShapeHandle boxes;
    DimensionHandle corners;
    if (!c->WithRankAtLeast(c->input(side), 2, &boxes).ok() ||
        !c->WithValue(c->Dim(boxes, -1), 4, &corners).ok()) {
      return absl::InvalidArgumentError(Message("`boxes", side + 1,
                                                "` must have shape [..., boxes, 4], but has ",
                                                c->DebugString(c->input(side))));
    }
    count[side] = c->Dim(boxes, -2);
    TF_RETURN_IF_ERROR(c->Subshape(boxes, 0, -2, &batch[side]));
  }
  if (!BroadcastBinaryOpOutputShapeFnHelper(c, batch[0], batch[1], true, &output).ok()) {
    return absl::InvalidArgumentError("The batch axes of `boxes1` and `boxes2` must broadcast");
  }
  DimensionHandle pairs;
  if (aligned && !c->Merge(count[0], count[1], &pairs).ok()) {
    return absl::InvalidArgumentError(
        Message("With `aligned`, `boxes1` and `boxes2` must have equally many boxes, but have ",
                c->Value(count[0]), " and ", c->Value(count[1])));
  }
  TF_RETURN_IF_ERROR(
      c->Concatenate(output, aligned ? c->Vector(pairs) : c->Matrix(count[0], count[1]), &output));
  c->set_output(0, output);
  return absl::OkStatus();
}

TFSO_REGISTER_OVERLAP_OP("SparseOps>BboxOverlaps")
    .Output("overlaps: T")
    .SetShapeFn(InferOverlaps)
    .Doc(R"(How much boxes [..., N, 4] and [..., M, 4] overlap: [..., N, M], or aligned [..., N].

offset: 0 or 1, added to every width and height.)");

TFSO_REGISTER_OVERLAP_OP("SparseOps>BboxOverlapsGrad")
    .Input("grad: T")
    .Output("boxes_grad: T")
    .Attr("side: int >= 0")
    .SetShapeFn([](InferenceContext* c) {
      int64_t side;
      TF_RETURN_IF_ERROR(c->GetAttr("side", &side));
      c->set_output(0, c->input(side == 0 ? 0 : 1));
      return absl::OkStatus();
    })
    .Doc("BboxOverlaps's gradient to boxes1 (side 0) or boxes2 (side 1).");

template <class Device>
class OverlapOp : public Kernel<Device> {
 public:
  explicit OverlapOp(OpKernelConstruction* c) : Kernel<Device>(c), attrs_(c) {}

 protected:
  TensorShape PairShape(OpKernelContext* context) const {
    return MakeShape(OverlapShape(SizesOf(context->input(0).shape()),
                                  SizesOf(context->input(1).shape()), attrs_.aligned));
  }

  BboxOverlapsArgs Args(OpKernelContext* context, const Tensor& output) const {
    const Tensor& first = context->input(0);
    const Tensor& second = context->input(1);
    return {FeatureType(first),
            attrs_.kind,
            attrs_.offset,
            MakeBoxLayout(SizesOf(first.shape()), SizesOf(second.shape()), attrs_.aligned),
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
      : OverlapOp<Device>(c), side_(OverlapAttrs::Flag(c, "side")) {}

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
