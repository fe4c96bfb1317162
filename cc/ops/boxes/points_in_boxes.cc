#include "cc/core/boxes/points_in_boxes.h"
#include "cc/ops/op.h"

namespace tfso::ops {
namespace {

struct PointsInBoxesOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor points = call.Input("points");
    const DType dtype = IsWide<float, double>(points) ? DType::kFloat64 : DType::kFloat32;
    const auto boxes = call.Input<double>("boxes");
    const int rank = points.rank();
    if (rank != 3) RequireRank(points, "points", 2, "[points, axes] or [batch, points, axes]");
    TFSO_REQUIRE(boxes.rank() == rank && (rank == 2 || boxes.shape[0] == points.shape[0]),
                 "`boxes` must have a set of boxes for each cloud of `points` ",
                 points.shape.Text(), ", but has shape ", boxes.shape.Text(), ".");
    const int64_t axes = points.shape[-1];
    const int64_t columns = boxes.shape[-1];
    const int64_t box_count = boxes.shape[-2];
    TFSO_REQUIRE(columns == 5 || columns == 7,
                 "`boxes` must have 5 or 7 numbers in a box, but has shape ", boxes.shape.Text(),
                 ".");
    TFSO_REQUIRE(axes == 3 || (axes == 2 && columns == 5),
                 "`points` must be x, y and z, or x and y for boxes of 5 numbers, but has shape ",
                 points.shape.Text(), ".");
    TFSO_REQUIRE(box_count <= INT32_MAX, "A sample may have at most 2^31 - 1 `boxes`, but has ",
                 box_count, ".");

    int64_t* output = call.Output<int64_t>(0, points.shape.Without(-1));
    if (points.count() == 0) return;
    PointsInBoxes(device, {rank == 3 ? points.shape[0] : 1,
                           points.shape[-2],
                           box_count,
                           int(axes),
                           {dtype, Floats(points, dtype).data()},
                           {{DType::kFloat64, boxes.data()}, int(columns)},
                           output});
  }
};

const Registration<PointsInBoxesOp> kPointsInBoxes("PointsInBoxes");

}  // namespace
}  // namespace tfso::ops
