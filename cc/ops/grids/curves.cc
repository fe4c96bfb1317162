#include "cc/core/grids/curves.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

int CheckedDepth(const CoordRange& range, int64_t given, int ndim) {
  TFSO_REQUIRE(range.lowest >= 0, "A curve needs positions from 0 up, but `coords` has ",
               range.lowest, ". Voxelize with `bounds`, or shift the points first.");
  const int needed = BitWidth(range.highest);
  TFSO_REQUIRE(given == 0 || given >= needed, "`depth` is ", given, ", but the position ",
               range.highest, " needs ", needed, " bits.");
  const int64_t depth = given == 0 ? needed : given;
  TFSO_REQUIRE(depth <= (63 - BitWidth(range.last_sample)) / ndim,
               "A code has 63 bits, too few for ", ndim, " axes at `depth` ", depth,
               " and the sample index ", range.last_sample,
               ". Drop stray points that lie far from the rest, as `bounds` does, shift the points "
               "towards 0, or use larger voxels or smaller batches.");
  return static_cast<int>(depth);
}

class CurveCodesOp {
 public:
  explicit CurveCodesOp(const Attributes& attributes) : depth_(attributes.IntAtLeast("depth", 0)) {
    for (const std::string& name : attributes.Strings("curves")) {
      curves_.push_back(CurveNamed(name));
    }
    TFSO_REQUIRE(!curves_.empty(), "`curves` must name at least one curve.");
  }

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Sites sites = ReadSites(call);
    const int depth = CheckedDepth(FindCoordRange(device, sites), depth_, sites.shape.ndim);
    int64_t* codes = call.Output<int64_t>(0, {int64_t(curves_.size()), sites.count});
    for (const Curve& curve : curves_) {
      CurveCodes(device, {sites, curve, depth, codes});
      codes += sites.count;
    }
  }

 private:
  const int64_t depth_;
  std::vector<Curve> curves_;
};

struct CurveOrderOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const auto codes = call.Input<int64_t>("codes");
    RequireRank(codes, "codes", 1, "[sites]");
    RequireSiteCount(codes.count());
    CurveOrder(device, codes.data(), codes.count(), call.Output<int64_t>(0, codes.shape));
  }
};

const Registration<CurveCodesOp> kCurveCodes("CurveCodes");
const Registration<CurveOrderOp> kCurveOrder("CurveOrder");

}  // namespace
}  // namespace tfso::ops
