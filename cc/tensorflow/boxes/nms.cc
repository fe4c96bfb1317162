#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL(
    "SparseOps>Nms",
    .HostMemory("iou_threshold").HostMemory("score_threshold").HostMemory("max_output"));

}  // namespace
}  // namespace tfso::ops
