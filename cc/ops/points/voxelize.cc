#include <algorithm>

#include "cc/core/points/offsets.h"
#include "cc/core/points/rounding.h"
#include "cc/core/points/voxelize.h"
#include "cc/ops/points/points.h"
#include "cc/ops/warner.h"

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

template <class Device>
class SiteSearchOp : public Kernel<Device> {
 public:
  explicit SiteSearchOp(OpKernelConstruction* c)
      : Kernel<Device>(c), unique_(Attr<bool>(c, "unique")) {}

 protected:
  SiteSearch Prepare(OpKernelContext* context, Device& device, const GridShape& shape) const {
    TFSO_REQUIRE(shape.batch <= INT32_MAX, "The batch size must be within int32, but is ",
                 shape.batch, ".");
    TensorShape leading = context->input(0).shape();
    leading.RemoveLastDims(1);
    const Tensor* mask = Optional(context, "mask");
    if (mask) RequireShape(*mask, "mask", leading, "the points");
    return {leading.num_elements(),
            mask ? Data<bool>(*mask) : nullptr,
            unique_,
            shape,
            Data<int64_t>(device.Output(2, leading)),
            CoordsOutput(device, 0, shape.ndim)};
  }

 private:
  const bool unique_;
};

int64_t RaggedBatchSize(const Tensor& row_splits, const Tensor& points) {
  RequireRank(points, "points", 2, "[points, axes] in a ragged batch");
  const int64_t* splits = Data<int64_t>(row_splits);
  const int64_t count = row_splits.NumElements();
  TFSO_REQUIRE(row_splits.dims() == 1 && count > 0 && splits[0] == 0 &&
                   splits[count - 1] == points.dim_size(0) &&
                   std::is_sorted(splits, splits + count),
               "`row_splits` must rise from 0 to the ", points.dim_size(0), " points, but is ",
               row_splits.SummarizeValue(10), ".");
  return count - 1;
}

template <class Device>
class VoxelizeOp : public SiteSearchOp<Device> {
 public:
  explicit VoxelizeOp(OpKernelConstruction* c)
      : SiteSearchOp<Device>(c),
        refuses_rounded_(Attr<bool>(c, "refuse_rounded")),
        warner_(Attr<bool>(c, "defer_warning")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& points = context->input(0);
    const int ndim = AxesOf(points);
    const Voxels voxels = ReadVoxels(context, ndim);
    const Tensor* splits = Optional(context, "row_splits");

    GridShape shape{ndim, points.dims() == 3 ? points.dim_size(0) : 1, {}};
    if (splits) shape.batch = RaggedBatchSize(*splits, points);
    std::copy_n(voxels.extent, ndim, shape.extent);
    const PointValues values = ValuesOf(points);
    const SampledPoints sampled =
        Voxelize(device, {this->Prepare(context, device, shape), voxels, values,
                          splits ? Data<int64_t>(*splits) : nullptr});
    WriteShape(device, 1, shape);
    if (refuses_rounded_ && !values.is_double) RequireUnrounded(sampled, ndim, voxels.size);
    warner_.Warn(RoundingWarning(sampled, ndim, values.is_double, voxels.size));
  }

  const bool refuses_rounded_;
  const Warner warner_;
};

template <class Device>
class VoxelOffsetsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& points = context->input(0);
    const int ndim = AxesOf(points);
    VoxelOffsets(device, {points.NumElements() / ndim, ndim, ReadVoxels(context, ndim),
                          ValuesOf(points), Data<double>(device.Output(0, points.shape()))});
  }
};

template <class Device>
class FromCoordsOp : public SiteSearchOp<Device> {
  using SiteSearchOp<Device>::SiteSearchOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& points = context->input(0);
    const bool padded = points.dims() == 3;
    if (!padded) RequireRank(points, "coords", 2, "[points, 1 + axes] or [batch, points, axes]");
    const int64_t ndim = padded ? points.dim_size(2) : points.dim_size(1) - 1;
    RequireNdim("coords", ndim, points);

    GridShape shape{static_cast<int>(ndim), -1, {}};
    std::fill_n(shape.extent, ndim, kUnbounded);
    if (const Tensor* given = Optional(context, "given_shape")) shape = ReadShape(*given, ndim, -1);
    const bool count_samples = shape.batch == -1 && !padded;
    if (shape.batch == -1) shape.batch = padded ? points.dim_size(0) : INT32_MAX;
    TFSO_REQUIRE(!padded || points.dim_size(0) <= shape.batch, "`shape` has batch size ",
                 shape.batch, ", but `coords` has ", points.dim_size(0), " samples.");

    const bool is_int64 = IsWide(points, tensorflow::DT_INT32, tensorflow::DT_INT64);
    const void* values =
        is_int64 ? points.data() : device.Upload(Data<int32_t>(points), points.NumElements());
    const int64_t samples =
        FromCoords(device, {this->Prepare(context, device, shape),
                            {values, is_int64, padded ? points.dim_size(1) : 0}});
    if (count_samples) shape.batch = samples;
    WriteShape(device, 1, shape);
  }
};

TFSO_REGISTER_KERNEL(
    "SparseOps>Voxelize", VoxelizeOp,
    .HostMemory("voxel_size").HostMemory("bounds").HostMemory("row_splits").HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>VoxelOffsets", VoxelOffsetsOp,
                     .HostMemory("voxel_size").HostMemory("bounds"));
TFSO_REGISTER_KERNEL("SparseOps>FromCoords", FromCoordsOp,
                     .TypeConstraint<int64_t>("T").HostMemory("given_shape").HostMemory("shape"));
// An eager op that has one int32 argument in host memory is handed all of them there.
TFSO_REGISTER_ON_GPU("SparseOps>FromCoords", OnGpuIfUsable<FromCoordsOp>,
                     .TypeConstraint<int32_t>("T")
                         .HostMemory("points")
                         .HostMemory("given_shape")
                         .HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
