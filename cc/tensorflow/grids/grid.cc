#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>CheckGrids", .HostMemory("shapes"));

}  // namespace
}  // namespace tfso::ops
