#include "cc/core/grids/algebra.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

void RequireExtents(bool agree, const GridShape& first, const GridShape& other) {
  TFSO_REQUIRE(agree, "The grids must have the same extents in `shape`, but have ",
               Tuple(first.extent, first.ndim), " and ", Tuple(other.extent, other.ndim), ".");
}

struct AppendSitesOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const std::vector<Tensor> all_coords = call.List("coords");
    const std::vector<Tensor> shapes = call.List("shapes", all_coords.size());
    std::vector<Sites> grids;
    int64_t rows = 0, samples = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Sites sites = grids.emplace_back(ReadSites("coords", all_coords[i], shapes[i]));
      RequireExtents(HaveSameExtents(grids[0].shape, sites.shape), grids[0].shape, sites.shape);
      rows += sites.count;
      samples += sites.shape.batch;
    }
    RequireSiteCount(rows);
    TFSO_REQUIRE(samples <= INT32_MAX, "The batch size must be within int32, but is ", samples,
                 ".");
    GridShape shape = grids[0].shape;
    shape.batch = 0;
    int64_t* coords = CoordsOutput(call, 0, shape.ndim)(rows);
    for (const Sites& sites : grids) {
      MoveSamples(device, sites, shape.batch, coords);
      coords += sites.count * (1 + shape.ndim);
      shape.batch += sites.shape.batch;
    }
    WriteShape(call, 1, shape);
  }
};

struct PruneOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = call.FloatInput("features");
    const auto keep = call.Input<bool>("keep");
    const Sites sites = ReadSites(call);
    RequireRowForEachSite(features, sites);
    if (keep.shape != Shape{sites.count, 1}) {
      RequireShape(keep, "keep", {sites.count}, "the sites of the grid");
    }
    const KeptSites kept = Prune(device, sites, keep.data(), KeptOutputs(call, sites.shape.ndim));
    GatherOutput(call, device, features, kept.rows, 1, {kept.count, features.shape[1]});
  }
};

struct MatchOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Sites first = ReadSites(call, "a");
    const Sites other = ReadSites("b", call.Input("other_coords"), call.Input("other_shape"));
    bool agree = first.shape.ndim == other.shape.ndim;
    for (int a = 0; agree && a < first.shape.ndim; ++a) {
      const int64_t mine = first.shape.extent[a];
      const int64_t theirs = other.shape.extent[a];
      agree = mine == theirs || mine == kUnbounded || theirs == kUnbounded;
    }
    RequireExtents(agree, first.shape, other.shape);
    CheckSites(device, "a", first);
    CheckSites(device, "b", other);
    Match(device, first, other, call.Output<int64_t>(0, {first.count}));
  }
};

const Registration<AppendSitesOp> kAppendSites("AppendSites");
const Registration<PruneOp> kPrune("Prune");
const Registration<MatchOp> kMatch("Match");

}  // namespace
}  // namespace tfso::ops
