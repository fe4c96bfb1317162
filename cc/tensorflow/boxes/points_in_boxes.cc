#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>PointsInBoxes")
    .Input("points: T")
    .Input("boxes: float64")
    .Output("box: int64")
    .Attr("T: {float, double}")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle box = c->UnknownShape();
      if (c->Rank(c->input(0)) > 0) TF_RETURN_IF_ERROR(c->Subshape(c->input(0), 0, -1, &box));
      c->set_output(0, box);
      return absl::OkStatus();
    })
    .Doc(R"(Finds the first rotated box that holds each point, faces included.

points: [P, 3] or [B, P, 3]. For footprints, two numbers are enough.
boxes: [N, C] or [B, N, C], where C is 5 or 7.
box: [P] or [B, P]: an index below N, or -1.)");

TFSO_REGISTER_KERNEL("SparseOps>PointsInBoxes", );

}  // namespace
}  // namespace tfso::ops
