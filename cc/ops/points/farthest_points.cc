#include "cc/core/points/farthest_points.h"
#include "cc/ops/points/clouds.h"

namespace tfso::ops {
namespace {

struct FarthestPointsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats points = call.FloatInput("points");
    const int64_t count = Scalar(call.Input<int64_t>("count"));
    const Batch batch = ReadPointRows(call, device, points, "splits");
    const Clouds clouds = CloudsOf(points, batch);
    TFSO_REQUIRE(count >= 0 && count < INT32_MAX, "`count` must be from 0 to 2^31 - 2, but is ",
                 count, ".");
    TFSO_REQUIRE(clouds.samples < INT32_MAX, "`points` has too many samples.");
    const Shape shape = batch.is_batch ? Shape{clouds.samples, count} : Shape{count};
    int64_t* indices = call.Output<int64_t>(0, shape);
    if (shape.count() > 0) FarthestPoints(device, clouds, count, indices);
  }
};

const Registration<FarthestPointsOp> kFarthestPoints("FarthestPoints");

}  // namespace
}  // namespace tfso::ops
