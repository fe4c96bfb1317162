#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Prune")
    .Input("features: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Input("keep: bool")
    .Output("kept_features: T")
    .Output("kept_coords: int64")
    .Output("rows: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      const DimensionHandle rows = c->UnknownDim();
      for (int i : {0, 1}) c->set_output(i, c->Matrix(rows, SizeOfInput(c, i, 1)));
      c->set_output(2, c->Vector(rows));
      return absl::OkStatus();
    })
    .Doc(R"(Keeps some sites, in their order.

keep: [N] or [N, 1].
rows: The input row of each site that was kept.)");

REGISTER_OP("SparseOps>Match")
    .Input("coords: int64")
    .Input("shape: int32")
    .Input("other_coords: int64")
    .Input("other_shape: int32")
    .Output("rows: int64")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Vector(SizeOfInput(c, 0, 0)));
      return absl::OkStatus();
    })
    .Doc("For each site of the first grid, its row in the other, or -1.");

REGISTER_OP("SparseOps>AppendSites")
    .Input("coords: N * int64")
    .Input("shapes: N * int32")
    .Output("output_coords: int64")
    .Output("output_shape: int32")
    .Attr("N: int >= 1")
    .SetShapeFn([](InferenceContext* c) {
      InferSites(c, 0, c->UnknownDim(), SizeOfInput(c, 0, 1));
      return absl::OkStatus();
    })
    .Doc("Lists the sites of several grids, with each one's samples after those of the last.");

TFSO_REGISTER_KERNEL("SparseOps>AppendSites", .HostMemory("shapes").HostMemory("output_shape"));
TFSO_REGISTER_KERNEL("SparseOps>Prune", .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Match", .HostMemory("shape").HostMemory("other_shape"));

}  // namespace
}  // namespace tfso::ops
