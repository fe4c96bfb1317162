#include "cc/core/grids/algebra.h"
#include "cc/ops/grids/rows.h"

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

void RequireExtents(bool agree, const GridShape& first, const GridShape& other) {
  TFSO_REQUIRE(agree, "The grids must have the same extents in `shape`, but have ",
               Tuple(first.extent, first.ndim), " and ", Tuple(other.extent, other.ndim), ".");
}

template <class Device>
class AppendSitesOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    std::vector<Sites> grids;
    int64_t rows = 0, samples = 0;
    const int count = context->num_inputs() / 2;
    for (int i = 0; i < count; ++i) {
      const Sites sites = ReadSites("coords", context->input(i), context->input(count + i));
      grids.push_back(sites);
      const GridShape& first = grids[0].shape;
      const GridShape& own = sites.shape;
      RequireExtents(
          std::equal(first.extent, first.extent + first.ndim, own.extent, own.extent + own.ndim),
          first, own);
      rows += sites.count;
      samples += own.batch;
    }
    RequireSiteCount(rows);
    TFSO_REQUIRE(samples <= INT32_MAX, "The batch size must be within int32, but is ", samples,
                 ".");
    GridShape shape = grids[0].shape;
    shape.batch = 0;
    int64_t* coords = CoordsOutput(device, 0, shape.ndim)(rows);
    for (const Sites& sites : grids) {
      MoveSamples(device, sites, shape.batch, coords);
      coords += sites.count * (1 + shape.ndim);
      shape.batch += sites.shape.batch;
    }
    WriteShape(device, 1, shape);
  }
};

template <class Device>
class PruneOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Tensor& keep = context->input(3);
    const Sites sites = ReadSites("coords", context->input(1), context->input(2));
    RequireRowForEachSite(features, sites);
    if (keep.shape() != TensorShape{sites.count, 1}) {
      RequireShape(keep, "keep", {sites.count}, "the sites of the grid");
    }
    const KeptSites kept =
        Prune(device, sites, Data<bool>(keep), KeptOutputs(device, sites.shape.ndim));
    GatherOutput(device, features, kept.rows, 1, {kept.count, features.dim_size(1)});
  }
};

template <class Device>
class MatchOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Sites first = ReadSites("a", context->input(0), context->input(1));
    const Sites other = ReadSites("b", context->input(2), context->input(3));
    bool agree = first.shape.ndim == other.shape.ndim;
    for (int a = 0; agree && a < first.shape.ndim; ++a) {
      const int64_t mine = first.shape.extent[a];
      const int64_t theirs = other.shape.extent[a];
      agree = mine == theirs || mine == kUnbounded || theirs == kUnbounded;
    }
    RequireExtents(agree, first.shape, other.shape);
    CheckSites(device, "a", first);
    CheckSites(device, "b", other);
    Match(device, first, other, Data<int64_t>(device.Output(0, {first.count})));
  }
};

TFSO_REGISTER_KERNEL("SparseOps>AppendSites", AppendSitesOp,
                     .HostMemory("shapes").HostMemory("output_shape"));
TFSO_REGISTER_KERNEL("SparseOps>Prune", PruneOp, .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Match", MatchOp, .HostMemory("shape").HostMemory("other_shape"));

}  // namespace
}  // namespace tfso::ops
