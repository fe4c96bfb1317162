#include "cc/core/points/lookup.h"
#include "cc/core/points/rounding.h"
#include "cc/ops/points/points.h"

namespace tfso::ops {
namespace {

class LookupOp {
 public:
  explicit LookupOp(const Attributes& attributes)
      : sites_are_checked_(attributes.Bool("sites_are_checked")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const auto positions = call.Input<int64_t>("positions");
    const Sites sites = ReadSites(call, "grid");
    const int columns = 1 + sites.shape.ndim;
    TFSO_REQUIRE(positions.rank() > 0 && positions.shape[-1] == columns,
                 "`coords` must have shape [..., ", columns,
                 "], for the sample and the grid's axes, but has ", positions.shape.Text(), ".");
    const Shape shape = positions.shape.Without(-1);
    Lookup(device, {{sites, sites_are_checked_},
                    shape.count(),
                    positions.data(),
                    call.Output<int64_t>(0, shape)});
  }

 private:
  const bool sites_are_checked_;
};

class CornersOp {
 public:
  explicit CornersOp(const Attributes& attributes)
      : anchor_(ChoiceNamed<double>("anchor", attributes.String("anchor"),
                                    {{"center", 0.5}, {"corner", 0}})),
        normalize_(attributes.Bool("normalize")),
        epsilon_(attributes.Float("epsilon")),
        sites_are_checked_(attributes.Bool("sites_are_checked")),
        refuses_rounded_(attributes.Bool("refuse_rounded")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor points = call.Input("points");
    const Sites sites = ReadSites(call, "grid");
    const int ndim = AxesOf(points);
    TFSO_REQUIRE(ndim == sites.shape.ndim, "`points` must have the grid's ", sites.shape.ndim,
                 " axes, but has shape ", points.shape.Text(), ".");
    const Shape leading = points.shape.Without(-1);
    const auto samples = call.Optional<int64_t>("samples");
    if (samples) {
      RequireShape(*samples, "samples", leading, "the points");
    } else {
      const int64_t batch = points.rank() == 3 ? points.shape[0] : 1;
      TFSO_REQUIRE(batch == sites.shape.batch, "`points` must have the grid's ", sites.shape.batch,
                   " samples, but its shape ", points.shape.Text(), " gives ", batch, ".");
    }
    const Shape shape = leading.FollowedBy(1 << ndim);
    const CornersArgs args{{sites, sites_are_checked_},
                           ReadVoxels(call, ndim),
                           anchor_,
                           normalize_,
                           epsilon_,
                           leading.count(),
                           ValuesOf(points),
                           samples ? samples->data() : nullptr,
                           points.shape[-2],
                           call.Output<int64_t>(0, shape),
                           call.Output<double>(1, shape)};
    if (refuses_rounded_ && !args.points.is_double) {
      RequireUnrounded(SampleWithinReach(device, args), ndim, args.voxels.size);
    }
    Corners(device, args);
  }

 private:
  const double anchor_;
  const bool normalize_;
  const double epsilon_;
  const bool sites_are_checked_;
  const bool refuses_rounded_;
};

const Registration<LookupOp> kLookup("Lookup");
const Registration<CornersOp> kCorners("Corners");

}  // namespace
}  // namespace tfso::ops
