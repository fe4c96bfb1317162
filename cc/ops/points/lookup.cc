#include "cc/core/points/lookup.h"

#include "cc/core/points/rounding.h"
#include "cc/ops/points/points.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Lookup")
    .Input("positions: int64")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("rows: int64")
    .Attr("sites_are_checked: bool = false")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle rows;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &rows));
      TF_RETURN_IF_ERROR(c->Subshape(rows, 0, -1, &rows));
      c->set_output(0, rows);
      return absl::OkStatus();
    })
    .Doc(R"(The row of each position in a grid, or -1.

positions: [..., 1 + D], with the sample index first.
sites_are_checked: The sites are known to keep the rules, so a GPU need not wait to check.)");

REGISTER_OP("SparseOps>Corners")
    .Input("points: T")
    .Input("voxel_size: float64")
    .Input("coords: int64")
    .Input("shape: int32")
    .Input("bounds: has_bounds * float64")
    .Input("samples: has_samples * int64")
    .Output("rows: int64")
    .Output("weights: float64")
    .Attr("T: {float, double}")
    .Attr("has_bounds: int >= 0 = 0")
    .Attr("has_samples: int >= 0 = 0")
    .Attr("anchor: {'center', 'corner'} = 'center'")
    .Attr("normalize: bool = false")
    .Attr("epsilon: float = 0")
    .Attr("sites_are_checked: bool = false")
    .Attr("refuse_rounded: bool = false")
    .SetShapeFn([](InferenceContext* c) {
      const int64_t ndim = c->Value(SizeOfInput(c, 0, -1));
      const bool is_known = ndim >= 1 && ndim <= kMaxDims;
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &shape));
      TF_RETURN_IF_ERROR(
          c->ReplaceDim(shape, -1, is_known ? c->MakeDim(1 << ndim) : c->UnknownDim(), &shape));
      c->set_output(0, shape);
      c->set_output(1, shape);
      return absl::OkStatus();
    })
    .Doc(R"(The 2^D sites around each point, and their weights in a multilinear interpolation.

points: One cloud [P, D], or a padded batch [B, P, D].
bounds: As in Voxelize. Only the low corner matters.
samples: [P], each point's sample index, which makes points [P, D] a ragged batch.
rows: [..., 2^D], with -1 for an absent site.
anchor: Where in its voxel a site's value lies.
normalize: Divide a point's weights by their sum plus epsilon.
sites_are_checked: As in Lookup.
refuse_rounded: As in Voxelize.)");

template <class Device>
class LookupOp : public Kernel<Device> {
 public:
  explicit LookupOp(OpKernelConstruction* c)
      : Kernel<Device>(c), sites_are_checked_(Attr<bool>(c, "sites_are_checked")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& positions = context->input(0);
    const Sites sites = ReadSites("grid", context->input(1), context->input(2));
    const int columns = 1 + sites.shape.ndim;
    TFSO_REQUIRE(positions.dims() > 0 && positions.dim_size(positions.dims() - 1) == columns,
                 "`coords` must have shape [..., ", columns,
                 "], for the sample and the grid's axes, but has ", ShapeOf(positions), ".");
    TensorShape shape = positions.shape();
    shape.RemoveLastDims(1);
    Lookup(device, {{sites, sites_are_checked_},
                    shape.num_elements(),
                    Data<int64_t>(positions),
                    Data<int64_t>(device.Output(0, shape))});
  }

  const bool sites_are_checked_;
};

template <class Device>
class CornersOp : public Kernel<Device> {
 public:
  explicit CornersOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        anchor_(Attr<std::string>(c, "anchor") == "center" ? 0.5 : 0),
        normalize_(Attr<bool>(c, "normalize")),
        epsilon_(Attr<float>(c, "epsilon")),
        sites_are_checked_(Attr<bool>(c, "sites_are_checked")),
        refuses_rounded_(Attr<bool>(c, "refuse_rounded")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& points = context->input(0);
    const Sites sites = ReadSites("grid", context->input(2), context->input(3));
    const int ndim = AxesOf(points);
    TFSO_REQUIRE(ndim == sites.shape.ndim, "`points` must have the grid's ", sites.shape.ndim,
                 " axes, but has shape ", ShapeOf(points), ".");
    TensorShape shape = points.shape();
    shape.RemoveLastDims(1);
    const int64_t count = shape.num_elements();
    const Tensor* samples = Optional(context, "samples");
    if (samples) {
      RequireShape(*samples, "samples", shape, "the points");
    } else {
      const int64_t batch = points.dims() == 3 ? points.dim_size(0) : 1;
      TFSO_REQUIRE(batch == sites.shape.batch, "`points` must have the grid's ", sites.shape.batch,
                   " samples, but its shape ", ShapeOf(points), " gives ", batch, ".");
    }
    ThrowIfError(shape.AddDimWithStatus(1 << ndim));
    const CornersArgs args{{sites, sites_are_checked_},
                           ReadVoxels(context, ndim),
                           anchor_,
                           normalize_,
                           epsilon_,
                           count,
                           ValuesOf(points),
                           samples ? Data<int64_t>(*samples) : nullptr,
                           points.dim_size(points.dims() - 2),
                           Data<int64_t>(device.Output(0, shape)),
                           Data<double>(device.Output(1, shape))};
    if (refuses_rounded_ && !args.points.is_double) {
      RequireUnrounded(SampleWithinReach(device, args), ndim, args.voxels.size);
    }
    Corners(device, args);
  }

  const double anchor_;
  const bool normalize_;
  const double epsilon_;
  const bool sites_are_checked_;
  const bool refuses_rounded_;
};

TFSO_REGISTER_KERNEL("SparseOps>Lookup", LookupOp, .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Corners", CornersOp,
                     .HostMemory("voxel_size").HostMemory("shape").HostMemory("bounds"));

}  // namespace
}  // namespace tfso::ops
