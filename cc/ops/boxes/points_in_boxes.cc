#include "cc/core/boxes/points_in_boxes.h"

#include "cc/ops/kernel.h"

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

template <class Device>
class PointsInBoxesOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& points = context->input(0);
    const Tensor& boxes = context->input(1);
    const int rank = points.dims();
    if (rank != 3) RequireRank(points, "points", 2, "[points, axes] or [batch, points, axes]");
    TFSO_REQUIRE(boxes.dims() == rank && (rank == 2 || boxes.dim_size(0) == points.dim_size(0)),
                 "`boxes` must have a set of boxes for each cloud of `points` ", ShapeOf(points),
                 ", but has shape ", ShapeOf(boxes), ".");
    const int64_t axes = points.dim_size(rank - 1);
    const int64_t columns = boxes.dim_size(rank - 1);
    const int64_t box_count = boxes.dim_size(rank - 2);
    TFSO_REQUIRE(columns == 5 || columns == 7,
                 "`boxes` must have 5 or 7 numbers in a box, but has shape ", ShapeOf(boxes), ".");
    TFSO_REQUIRE(axes == 3 || (axes == 2 && columns == 5),
                 "`points` must be x, y and z, or x and y for boxes of 5 numbers, but has shape ",
                 ShapeOf(points), ".");
    TFSO_REQUIRE(box_count <= INT32_MAX, "A sample may have at most 2^31 - 1 `boxes`, but has ",
                 box_count, ".");

    TensorShape leading = points.shape();
    leading.RemoveLastDims(1);
    const Tensor& output = device.Output(0, leading);
    if (output.NumElements() == 0) return;
    PointsInBoxes(device, {rank == 3 ? points.dim_size(0) : 1,
                           points.dim_size(rank - 2),
                           box_count,
                           int(axes),
                           {FeatureType(points), points.data()},
                           {{DType::kFloat64, boxes.data()}, int(columns)},
                           Data<int64_t>(output)});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>PointsInBoxes", PointsInBoxesOp, );

}  // namespace
}  // namespace tfso::ops
