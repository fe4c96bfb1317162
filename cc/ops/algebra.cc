#include "cc/ops/rows.h"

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

template <class Device>
class PruneOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor &features = context->input(0), &keep = context->input(3);
    const Sites sites = ReadSites("coords", context->input(1), context->input(2));
    RequireRowForEachSite(features, sites);
    if (keep.shape() != TensorShape{sites.count, 1})
      RequireShape(keep, "keep", {sites.count}, "the sites of the grid");
    const KeptSites kept =
        Prune(device, sites, Data<bool>(keep), KeptOutputs(device, sites.shape.ndim));
    GatherOutput(device, features, kept.rows, 1, {kept.count, features.dim_size(1)});
  }
};

template <class Device>
class MatchOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Sites first = ReadSites("a", context->input(0), context->input(1)),
                other = ReadSites("b", context->input(2), context->input(3));
    bool agree = first.shape.ndim == other.shape.ndim;
    for (int a = 0; agree && a < first.shape.ndim; ++a) {
      const int64_t mine = first.shape.extent[a], theirs = other.shape.extent[a];
      agree = mine == theirs || mine == kUnbounded || theirs == kUnbounded;
    }
    TFSO_REQUIRE(agree, "The grids must have the same extents in `shape`, but have ",
                 Tuple(first.shape.extent, first.shape.ndim), " and ",
                 Tuple(other.shape.extent, other.shape.ndim), ".");
    CheckSites(device, "a", first);
    CheckSites(device, "b", other);
    Match(device, first, other, Data<int64_t>(device.Output(0, {first.count})));
  }
};

TFSO_REGISTER_KERNEL("SparseOps>Prune", PruneOp, .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Match", MatchOp, .HostMemory("shape").HostMemory("other_shape"));

}  // namespace
}  // namespace tfso::ops
