#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>CheckGrids")
    .Input("features: N * T")
    .Input("coords: N * int64")
    .Input("shapes: N * int32")
    .Output("checked: N * T")
    .Attr("N: int >= 1")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("check_rules: bool = true")
    .Attr("same_sites: bool = true")
    .SetShapeFn([](InferenceContext* c) {
      for (int i = 0; i < c->num_outputs(); ++i) {
        ShapeHandle features;
        TF_RETURN_IF_ERROR(c->WithRank(c->input(i), 2, &features));
        c->set_output(i, features);
      }
      return absl::OkStatus();
    })
    .Doc(R"(Passes features on if each has a row per site and all grids have the same sites.

check_rules: Also check that the sites are sorted, unique and inside the shape.
same_sites: If false, only the shapes must agree.)");

template <class Device>
class CheckGridsOp : public Kernel<Device> {
 public:
  explicit CheckGridsOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        check_rules_(Attr<bool>(c, "check_rules")),
        same_sites_(Attr<bool>(c, "same_sites")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const int grids = context->num_outputs();
    const Tensor& first_shape = context->input(2 * grids);
    const Sites first = ReadSites("coords", context->input(grids), first_shape);
    if (check_rules_) CheckSites(device, "coords", first);
    for (int i = 0; i < grids; ++i) {
      const Tensor& features = context->input(i);
      const Tensor& shape = context->input(2 * grids + i);
      const Sites sites = ReadSites("coords", context->input(grids + i), shape);
      RequireRowForEachSite(features, sites);
      TFSO_REQUIRE(shape.tensor_data() == first_shape.tensor_data(),
                   "The grids must have the same `shape`, but have ",
                   Tuple(Data<int32_t>(first_shape), 1 + first.shape.ndim), " and ",
                   Tuple(Data<int32_t>(shape), 1 + sites.shape.ndim), ".");
      if (same_sites_) {
        TFSO_REQUIRE(sites.count == first.count,
                     "The grids must have the same sites, but `coords` has ", first.count,
                     " rows in one and ", sites.count, " in another.");
        if (sites.coords != first.coords) CheckSameSites(device, first, sites);
      } else if (check_rules_ && i > 0) {
        CheckSites(device, "coords", sites);
      }
      context->set_output(i, features);
    }
  }

  const bool check_rules_, same_sites_;
};

TFSO_REGISTER_KERNEL("SparseOps>CheckGrids", CheckGridsOp, .HostMemory("shapes"));

}  // namespace
}  // namespace tfso::ops
