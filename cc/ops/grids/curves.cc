#include "cc/core/grids/curves.h"

#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>CurveCodes")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("codes: int64")
    .Attr("curves: list({'z', 'z-trans', 'hilbert', 'hilbert-trans'}) >= 1")
    .Attr("depth: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      std::vector<std::string> curves;
      TF_RETURN_IF_ERROR(c->GetAttr("curves", &curves));
      c->set_output(0, c->Matrix(curves.size(), SizeOfInput(c, 0, 0)));
      return absl::OkStatus();
    })
    .Doc(R"(Each site's place along each curve, after the places of all earlier samples.

codes: [curves, N].
depth: The bits of a position. With 0, those of the largest one.)");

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

template <class Device>
class CurveCodesOp : public Kernel<Device> {
 public:
  explicit CurveCodesOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        curves_(Attr<std::vector<std::string>>(c, "curves")),
        depth_(Attr<int64_t>(c, "depth")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Sites sites = ReadSites("coords", context->input(0), context->input(1));
    const int depth = CheckedDepth(FindCoordRange(device, sites), depth_, sites.shape.ndim);
    int64_t* codes = Data<int64_t>(device.Output(0, {int64_t(curves_.size()), sites.count}));
    for (const std::string& curve : curves_) {
      CurveCodes(device, {sites, CurveNamed(curve), depth, codes});
      codes += sites.count;
    }
  }

  const std::vector<std::string> curves_;
  const int64_t depth_;
};

TFSO_REGISTER_KERNEL("SparseOps>CurveCodes", CurveCodesOp, .HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
