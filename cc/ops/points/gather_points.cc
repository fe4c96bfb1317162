#include "cc/core/points/gather_points.h"

#include "cc/core/grids/rows.h"
#include "cc/core/points/features.h"
#include "cc/ops/points/clouds.h"

namespace tfso::ops {
namespace {

// What the op and its gradient both read.
struct Gathering {
  Tensor features;
  TensorOf<int64_t> indices;
  PointIndices given;

  template <class Device>
  Gathering(const Call& call, Device& device)
      : features(call.Input("features")), indices(call.Input<int64_t>("indices")) {
    const Batch points = ReadPointRows(call, device, features, "feature_splits");
    TFSO_REQUIRE(!points.is_batch || indices.rank() > 0,
                 "`indices` must start with the batch's axis, but is a scalar.");
    const Batch owners = ReadBatch(call, device, indices, "index_splits", points.is_batch);
    RequireSameSamples(points, "features", owners, "indices");
    given = {points.rows, owners.rows, indices.count() / Max(1, owners.rows.count), indices.data()};
  }

  int64_t channels() const { return features.shape[-1]; }
  Shape OutputShape() const { return indices.shape.FollowedBy(channels()); }

  template <class Device>
  const int64_t* Rows(Device& device, bool refuses) const {
    int64_t* rows = device.template Scratch<int64_t>(indices.count());
    if (indices.count() > 0) FindPointRows(device, given, refuses, rows);
    return rows;
  }
};

struct GatherPointsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Gathering in(call, device);
    // Rows are only copied, so integers can pass for floats of their size.
    const bool has_integers = in.features.type == TypeOf<int64_t>();
    const DType dtype = has_integers ? DType::kFloat64 : Floats(in.features).dtype;
    const int64_t* rows = in.Rows(device, /*refuses=*/true);
    const Tensor output = call.Output(0, in.features.type, in.OutputShape());
    if (output.count() == 0) return;
    GatherRows(device, {dtype, in.given.points.count, in.indices.count(), in.channels(),
                        in.features.memory, rows, 1, output.memory});
  }
};

struct GatherPointsGradOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Gathering in(call, device);
    const DType dtype = Floats(in.features).dtype;
    const Floats grad = call.FloatInput("grad", dtype);
    RequireShape(grad, "grad", in.OutputShape(), "`indices` and the channels of `features`");
    void* output = call.FloatOutput(0, dtype, in.features.shape);
    if (in.features.count() == 0) return;
    const PointMap map{dtype, in.indices.count(), in.given.points.count, in.channels(),
                       in.Rows(device, /*refuses=*/false)};
    ReducePoints(device, {map, Reduce::kSum, grad.data(), output});
  }
};

const Registration<GatherPointsOp> kGatherPoints("GatherPoints");
const Registration<GatherPointsGradOp> kGatherPointsGrad("GatherPointsGrad");

}  // namespace
}  // namespace tfso::ops
