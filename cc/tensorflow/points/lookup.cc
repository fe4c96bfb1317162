#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>Lookup", .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Corners",
                     .HostMemory("voxel_size").HostMemory("shape").HostMemory("bounds"));

}  // namespace
}  // namespace tfso::ops
