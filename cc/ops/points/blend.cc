#include "cc/core/points/blend.h"
#include "cc/core/points/features.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

Blend ReadBlend(const Call& call) {
  const Floats features = ReadFeatures(call);
  const auto rows = call.Input<int64_t>("rows");
  const auto weights = call.Input<double>("weights");
  RequireSiteCount(features.shape[0]);
  const int64_t corners = rows.rank() > 0 ? rows.shape[-1] : 0;
  TFSO_REQUIRE(corners > 0, "`rows` must have shape [..., corners] with at least one, but has ",
               rows.shape.Text(), ".");
  RequireShape(weights, "weights", rows.shape, "`rows`");
  return {features.dtype,    rows.count() / corners, corners,     features.shape[0],
          features.shape[1], features.data(),        rows.data(), weights.data()};
}

Shape BlendedShape(const Call& call, const Blend& blend) {
  return call.Input("rows").shape.Without(-1).FollowedBy(blend.channels);
}

const void* ReadBlendGrad(const Call& call, const Blend& blend) {
  const Floats grad = call.FloatInput("grad", blend.dtype);
  RequireShape(grad, "grad", BlendedShape(call, blend), "`rows` and `features`");
  return grad.data();
}

struct BlendRowsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Blend blend = ReadBlend(call);
    const Shape shape = BlendedShape(call, blend);
    void* output = call.FloatOutput(0, blend.dtype, shape);
    if (shape.count() > 0) BlendRows(device, blend, output);
  }
};

struct BlendRowsFeaturesGradOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Blend blend = ReadBlend(call);
    const void* grad = ReadBlendGrad(call, blend);
    const Shape shape{blend.sites, blend.channels};
    void* output = call.FloatOutput(0, blend.dtype, shape);
    if (shape.count() == 0) return;
    const PointMap map{blend.dtype, blend.points * blend.corners, blend.sites, blend.channels,
                       blend.rows};
    WeightedSums(device, {map, blend.corners, blend.weights, grad, output});
  }
};

struct BlendRowsWeightsGradOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Blend blend = ReadBlend(call);
    const void* grad = ReadBlendGrad(call, blend);
    BlendRowsWeightsGrad(device, blend, grad, call.Output<double>(0, call.Input("weights").shape));
  }
};

const Registration<BlendRowsOp> kBlendRows("BlendRows");
const Registration<BlendRowsFeaturesGradOp> kBlendRowsFeaturesGrad("BlendRowsFeaturesGrad");
const Registration<BlendRowsWeightsGradOp> kBlendRowsWeightsGrad("BlendRowsWeightsGrad");

}  // namespace
}  // namespace tfso::ops
