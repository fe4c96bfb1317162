#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

class CheckGridsOp {
 public:
  explicit CheckGridsOp(const Attributes& attributes)
      : check_rules_(attributes.Bool("check_rules")), same_sites_(attributes.Bool("same_sites")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const int grids = call.OutputCount();
    const std::vector<Tensor> features = call.List("features", grids);
    const std::vector<Tensor> coords = call.List("coords", grids);
    const std::vector<Tensor> shapes = call.List("shapes", grids);
    const Sites first = ReadSites("coords", coords[0], shapes[0]);
    if (check_rules_) CheckSites(device, "coords", first);
    for (int i = 0; i < grids; ++i) {
      const Sites sites = ReadSites("coords", coords[i], shapes[i]);
      RequireRowForEachSite(Floats(features[i]), sites);
      TFSO_REQUIRE(AreEqual(first.shape, sites.shape),
                   "The grids must have the same `shape`, but have ", Text(shapes[0]), " and ",
                   Text(shapes[i]), ".");
      if (same_sites_) {
        TFSO_REQUIRE(sites.count == first.count,
                     "The grids must have the same sites, but `coords` has ", first.count,
                     " rows in one and ", sites.count, " in another.");
        if (sites.coords != first.coords) CheckSameSites(device, first, sites);
      } else if (check_rules_ && i > 0) {
        CheckSites(device, "coords", sites);
      }
      call.PassOn(i, "features", i);
    }
  }

 private:
  static std::string Text(const Tensor& shape) {
    return Tuple(TensorOf<int32_t>(shape).data(), shape.count());
  }

  const bool check_rules_, same_sites_;
};

const Registration<CheckGridsOp> kCheckGrids("CheckGrids");

}  // namespace
}  // namespace tfso::ops
