#include "cc/core/points/features.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

void RequireNumSites(int64_t sites) {
  TFSO_REQUIRE(sites >= 0, "`num_sites` must be at least 0, but is ", sites, ".");
  RequireSiteCount(sites);
}

struct ToPointsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const auto site = call.Input<int64_t>("site");
    const PointMap map{features.dtype, site.count(), features.shape[0], features.shape[1],
                       site.data()};
    CheckPointSites(device, map);
    GatherOutput(call, device, features, map.site, 1, site.shape.FollowedBy(map.channels));
  }
};

class ReductionOp {
 public:
  explicit ReductionOp(const Attributes& attributes)
      : reduce_(ReduceNamed(attributes.String("reduce"))) {}

 protected:
  static PointMap ReadMap(const Call& call, const Floats& values, int64_t sites) {
    const auto site = call.Input<int64_t>("site");
    const int64_t channels = values.rank() ? values.shape[-1] : 1;
    TFSO_REQUIRE(values.shape == site.shape.FollowedBy(channels),
                 "`features` must have a row of channels for each of the ", site.shape.Text(),
                 " points, but has shape ", values.shape.Text(), ".");
    RequireNumSites(sites);
    return {values.dtype, site.count(), sites, channels, site.data()};
  }

  const Reduce reduce_;
};

class ReducePointsOp : public ReductionOp {
 public:
  using ReductionOp::ReductionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats values = call.FloatInput("values");
    const PointMap map = ReadMap(call, values, Scalar(call.Input<int64_t>("num_sites")));
    const Shape shape{map.sites, map.channels};
    void* output = call.FloatOutput(0, values.dtype, shape);
    if (shape.count() > 0) ReducePoints(device, {map, reduce_, values.data(), output});
  }
};

class ReducePointsGradOp : public ReductionOp {
 public:
  using ReductionOp::ReductionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats values = call.FloatInput("values");
    const Floats grad = call.FloatInput("grad", values.dtype);
    RequireRank(grad, "grad", 2, "[sites, channels]");
    const PointMap map = ReadMap(call, values, grad.shape[0]);
    RequireShape(grad, "grad", {map.sites, map.channels}, "the channels of `features`");
    void* output = call.FloatOutput(0, values.dtype, values.shape);
    if (values.count() == 0) return;
    ReducePointsGrad(device, {map, reduce_, values.data(), grad.data(), output});
  }
};

class FirstPointsOp {
 public:
  explicit FirstPointsOp(const Attributes& attributes)
      : max_points_(attributes.IntAtLeast("max_points", 1)) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const auto site = call.Input<int64_t>("site");
    const int64_t sites = Scalar(call.Input<int64_t>("num_sites"));
    RequireNumSites(sites);
    const PointMap map{DType::kFloat32, site.count(), sites, 0, site.data()};
    FirstPoints(device, map, max_points_, call.Output<int64_t>(0, site.shape));
  }

 private:
  const int64_t max_points_;
};

const Registration<FirstPointsOp> kFirstPoints("FirstPoints");
const Registration<ToPointsOp> kToPoints("ToPoints");
const Registration<ReducePointsOp> kReducePoints("ReducePoints");
const Registration<ReducePointsGradOp> kReducePointsGrad("ReducePointsGrad");

}  // namespace
}  // namespace tfso::ops
