#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

// `flat_extra` is how many more columns `coords` has than an input of rank 2.
absl::Status InferSiteSearch(InferenceContext* c, int flat_extra) {
  const ShapeHandle points = c->input(0);
  DimensionHandle columns = c->UnknownDim();
  ShapeHandle site = c->UnknownShape();
  if (c->Rank(points) == 2 || c->Rank(points) == 3) {
    TF_RETURN_IF_ERROR(c->Add(c->Dim(points, -1), c->Rank(points) == 2 ? flat_extra : 1, &columns));
    TF_RETURN_IF_ERROR(c->Subshape(points, 0, -1, &site));
  }
  InferSites(c, 0, c->UnknownDim(), columns);
  c->set_output(2, site);
  return absl::OkStatus();
}

REGISTER_OP("SparseOps>Voxelize")
    .Input("points: T")
    .Input("voxel_size: float64")
    .Input("bounds: has_bounds * float64")
    .Input("row_splits: has_row_splits * int64")
    .Input("mask: has_mask * bool")
    .Output("coords: int64")
    .Output("shape: int32")
    .Output("site: int64")
    .Attr("T: {float, double}")
    .Attr("has_bounds: int >= 0 = 0")
    .Attr("has_row_splits: int >= 0 = 0")
    .Attr("has_mask: int >= 0 = 0")
    .Attr("unique: bool = false")
    .Attr("defer_warning: bool = false")
    .Attr("refuse_rounded: bool = false")
    .SetShapeFn([](InferenceContext* c) { return InferSiteSearch(c, 1); })
    .Doc(R"(Finds the voxels that points fall in.

points: One cloud [P, D], or a padded batch [B, P, D].
voxel_size: A scalar, or [D].
bounds: The low and the high corner, [2] or [2, D].
row_splits: [B + 1], which makes points [P, D] a ragged batch.
site: Each point's row in coords, or -1.
defer_warning: Leave a warning about rounded points for Python to fetch, and do not print it.
refuse_rounded: Refuse float32 points that lie where its step is over 1% of a voxel.)");

REGISTER_OP("SparseOps>VoxelOffsets")
    .Input("points: T")
    .Input("voxel_size: float64")
    .Input("bounds: has_bounds * float64")
    .Output("offsets: float64")
    .Attr("T: {float, double}")
    .Attr("has_bounds: int >= 0 = 0")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("Each point's place in the voxel that Voxelize gives it, from -0.5 to 0.5, or 0 in none.");

REGISTER_OP("SparseOps>FromCoords")
    .Input("points: T")
    .Input("given_shape: has_shape * int32")
    .Input("mask: has_mask * bool")
    .Output("coords: int64")
    .Output("shape: int32")
    .Output("site: int64")
    .Attr("T: {int32, int64}")
    .Attr("has_shape: int >= 0 = 0")
    .Attr("has_mask: int >= 0 = 0")
    .Attr("unique: bool = false")
    .SetShapeFn([](InferenceContext* c) { return InferSiteSearch(c, 0); })
    .Doc(R"(Sorts integer positions and merges equal ones.

points: [P, 1 + D] with the sample index first, or a padded batch [B, P, D].
given_shape: [1 + D]. A batch size of -1 is read from the points.
site: Each point's row in coords, or -1.)");

TFSO_REGISTER_KERNEL(
    "SparseOps>Voxelize",
    .HostMemory("voxel_size").HostMemory("bounds").HostMemory("row_splits").HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>VoxelOffsets", .HostMemory("voxel_size").HostMemory("bounds"));
TFSO_REGISTER_KERNEL("SparseOps>FromCoords",
                     .TypeConstraint<int64_t>("T").HostMemory("given_shape").HostMemory("shape"));
// An eager op that has one int32 argument in host memory is handed all of them there.
TFSO_REGISTER_ON_GPU("SparseOps>FromCoords", OnGpuIfUsable,
                     .TypeConstraint<int32_t>("T")
                         .HostMemory("points")
                         .HostMemory("given_shape")
                         .HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
