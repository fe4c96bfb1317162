#include "cc/core/points/voxelize.h"
#include "cc/core/points/offsets.h"
#include "cc/core/points/rounding.h"
#include "cc/ops/points/points.h"
#include "cc/ops/warner.h"

namespace tfso::ops {
namespace {

class SiteSearchOp {
 public:
  explicit SiteSearchOp(const Attributes& attributes) : unique_(attributes.Bool("unique")) {}

 protected:
  SiteSearch Prepare(Call& call, const Tensor& points, const GridShape& shape) const {
    TFSO_REQUIRE(shape.batch <= INT32_MAX, "The batch size must be within int32, but is ",
                 shape.batch, ".");
    const Shape leading = points.shape.Without(-1);
    const auto mask = call.Optional<bool>("mask");
    if (mask) RequireShape(*mask, "mask", leading, "the points");
    return {leading.count(), mask ? mask->data() : nullptr,    unique_,
            shape,           call.Output<int64_t>(2, leading), CoordsOutput(call, 0, shape.ndim)};
  }

 private:
  const bool unique_;
};

int64_t RaggedBatchSize(const TensorOf<int64_t>& row_splits, const Tensor& points) {
  RequireRank(points, "points", 2, "[points, axes] in a ragged batch");
  const int64_t* splits = row_splits.data();
  const int64_t count = row_splits.count();
  TFSO_REQUIRE(row_splits.rank() == 1 && count > 0 && splits[0] == 0 &&
                   splits[count - 1] == points.shape[0] && std::is_sorted(splits, splits + count),
               "`row_splits` must rise from 0 to the ", points.shape[0],
               " points, but starts with ", Tuple(splits, Min(count, 10)), ".");
  return count - 1;
}

class VoxelizeOp : public SiteSearchOp {
 public:
  explicit VoxelizeOp(const Attributes& attributes)
      : SiteSearchOp(attributes),
        refuses_rounded_(attributes.Bool("refuse_rounded")),
        warner_(attributes.Bool("defer_warning")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor points = call.Input("points");
    const int ndim = AxesOf(points);
    const Voxels voxels = ReadVoxels(call, ndim);
    const auto splits = call.Optional<int64_t>("row_splits");

    GridShape shape{ndim, points.rank() == 3 ? points.shape[0] : 1, {}};
    if (splits) shape.batch = RaggedBatchSize(*splits, points);
    std::copy_n(voxels.extent, ndim, shape.extent);
    const PointValues values = ValuesOf(points);
    const SampledPoints sampled = Voxelize(
        device, {Prepare(call, points, shape), voxels, values, splits ? splits->data() : nullptr});
    WriteShape(call, 1, shape);
    if (refuses_rounded_ && !values.is_double) RequireUnrounded(sampled, ndim, voxels.size);
    warner_.Warn(RoundingWarning(sampled, ndim, values.is_double, voxels.size));
  }

 private:
  const bool refuses_rounded_;
  const Warner warner_;
};

struct VoxelOffsetsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor points = call.Input("points");
    const int ndim = AxesOf(points);
    VoxelOffsets(device, {points.count() / ndim, ndim, ReadVoxels(call, ndim), ValuesOf(points),
                          call.Output<double>(0, points.shape)});
  }
};

class FromCoordsOp : public SiteSearchOp {
 public:
  using SiteSearchOp::SiteSearchOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor points = call.Input("points");
    const bool padded = points.rank() == 3;
    if (!padded) RequireRank(points, "coords", 2, "[points, 1 + axes] or [batch, points, axes]");
    const int64_t ndim = padded ? points.shape[2] : points.shape[1] - 1;
    RequireNdim("coords", ndim, points);

    GridShape shape{static_cast<int>(ndim), -1, {}};
    std::fill_n(shape.extent, ndim, kUnbounded);
    if (const auto given = call.Optional("given_shape")) shape = ReadShape(*given, ndim, -1);
    const bool count_samples = shape.batch == -1 && !padded;
    if (shape.batch == -1) shape.batch = padded ? points.shape[0] : INT32_MAX;
    TFSO_REQUIRE(!padded || points.shape[0] <= shape.batch, "`shape` has batch size ", shape.batch,
                 ", but `coords` has ", points.shape[0], " samples.");

    // TensorFlow keeps int32 on the host.
    const bool is_int64 = IsWide<int32_t, int64_t>(points);
    const void* values = points.memory;
    if (!is_int64) values = device.Upload(TensorOf<int32_t>(points).data(), points.count());
    const int64_t samples = FromCoords(
        device, {Prepare(call, points, shape), {values, is_int64, padded ? points.shape[1] : 0}});
    if (count_samples) shape.batch = samples;
    WriteShape(call, 1, shape);
  }
};

const Registration<VoxelizeOp> kVoxelize("Voxelize");
const Registration<VoxelOffsetsOp> kVoxelOffsets("VoxelOffsets");
const Registration<FromCoordsOp> kFromCoords("FromCoords");

}  // namespace
}  // namespace tfso::ops
