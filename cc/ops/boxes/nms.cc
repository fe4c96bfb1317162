#include "cc/core/boxes/nms.h"

#include "cc/ops/kernel.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Nms")
    .Input("boxes: T")
    .Input("scores: float64")
    .Input("iou_threshold: float64")
    .Input("classes: has_classes * int64")
    .Input("score_threshold: has_score_threshold * float64")
    .Input("max_output: has_max_output * int64")
    .Output("kept: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("has_classes: int >= 0 = 0")
    .Attr("has_score_threshold: int >= 0 = 0")
    .Attr("has_max_output: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      const int rank = c->Rank(c->input(0));
      ShapeHandle kept = c->UnknownShape();
      if (rank == 2) kept = c->Vector(c->UnknownDim());
      if (rank == 3) kept = c->Matrix(SizeOfInput(c, 0, 0), c->UnknownDim());
      c->set_output(0, kept);
      return absl::OkStatus();
    })
    .Doc(
        R"(Keeps each box whose IoU with every better kept box of its class is at most the threshold.

boxes: [N, C] or [B, N, C]. C is 4 for corners, or 5 or 7 for rotated boxes, whose footprints count.
score_threshold: Only boxes with a higher score take part.
kept: Indices, best first: [K], or [B, K] padded with -1.)");

template <class Device>
class NmsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& boxes = context->input(0);
    const bool is_batch = boxes.dims() == 3;
    const int64_t columns = is_batch || boxes.dims() == 2 ? boxes.dim_size(boxes.dims() - 1) : 0;
    TFSO_REQUIRE(columns == 4 || columns == 5 || columns == 7,
                 "`boxes` must have shape [boxes, C] or [batch, boxes, C], where C is 4, 5 or 7, "
                 "but has ",
                 ShapeOf(boxes), ".");
    const int64_t batch = is_batch ? boxes.dim_size(0) : 1;
    const int64_t count = boxes.dim_size(boxes.dims() - 2);
    TFSO_REQUIRE(count <= INT32_MAX, "A sample may have at most 2^31 - 1 `boxes`, but has ", count,
                 ".");
    const auto shape_of = [&](int64_t width) {
      return is_batch ? MakeShape({batch, width}) : MakeShape({width});
    };
    const Tensor& scores = context->input(1);
    RequireShape(scores, "scores", shape_of(count), "the boxes");
    const Tensor* classes = Optional(context, "classes");
    if (classes) RequireShape(*classes, "classes", shape_of(count), "the boxes");

    const double iou_threshold = Scalar<double>(context->input(2), "iou_threshold");
    TFSO_REQUIRE(iou_threshold >= 0 && iou_threshold <= 1,
                 "`iou_threshold` must be from 0 to 1, but is ", iou_threshold, ".");
    const Tensor* least_score = Optional(context, "score_threshold");
    const double score_threshold =
        least_score ? Scalar<double>(*least_score, "score_threshold") : 0;
    TFSO_REQUIRE(!std::isnan(score_threshold), "`score_threshold` must be a number, but is NaN.");
    const Tensor* most = Optional(context, "max_output");
    const int64_t max_output = most ? Scalar<int64_t>(*most, "max_output") : count;
    TFSO_REQUIRE(max_output >= 0, "`max_output` must be at least 0, but is ", max_output, ".");

    const auto allocate = [&](int64_t width) {
      return Data<int64_t>(device.Output(0, shape_of(width)));
    };
    if (boxes.NumElements() == 0 || max_output == 0) {
      allocate(0);
      return;
    }
    const NmsProblem problem{batch,
                             count,
                             {{FeatureType(boxes), boxes.data()}, int(columns)},
                             Data<double>(scores),
                             classes ? Data<int64_t>(*classes) : nullptr,
                             iou_threshold,
                             least_score != nullptr,
                             score_threshold,
                             std::min(max_output, count)};
    Nms(device, problem, allocate);
  }
};

TFSO_REGISTER_KERNEL(
    "SparseOps>Nms", NmsOp,
    .HostMemory("iou_threshold").HostMemory("score_threshold").HostMemory("max_output"));

}  // namespace
}  // namespace tfso::ops
