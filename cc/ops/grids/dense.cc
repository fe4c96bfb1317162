#include "cc/core/grids/dense.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

struct ToDenseOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = call.FloatInput("features");
    const Sites sites = ReadSites(call);
    RequireRowForEachSite(features, sites);
    std::vector<int64_t> sizes{sites.shape.batch};
    double count = sites.shape.batch;
    for (int a = 0; a < sites.shape.ndim; ++a) {
      TFSO_REQUIRE(sites.shape.extent[a] != kUnbounded,
                   "A dense array needs a bounded grid or an `extent`, but axis ", a,
                   " is unbounded.");
      sizes.push_back(sites.shape.extent[a]);
      count *= sites.shape.extent[a];
    }
    const int64_t channels = features.shape[1];
    sizes.push_back(channels);
    // Beyond this, the size in bytes would overflow before any allocation could fail.
    if (count * Max(1, channels) > 0x1p59) {
      throw OutOfMemory(Message("Out of memory for a dense array of shape ",
                                Tuple(sizes.data(), sizes.size()), "."));
    }
    int64_t* cells = call.Output<int64_t>(1, {sites.count});
    FindCells(device, sites, cells);
    const Shape shape(sizes);
    ScatterRows(device, {features.dtype,
                         shape.count() / Max(1, channels),
                         channels,
                         {{features.data(), cells, sites.count}},
                         call.FloatOutput(0, features.dtype, shape)});
  }
};

struct FromDenseOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats dense = call.FloatInput("dense");
    const Floats threshold = call.FloatInput("threshold", dense.dtype);
    RequireNdim("dense", dense.rank() - 2, dense);
    RequireRank(threshold, "threshold", 0, "[]");
    FromDenseArgs args{};
    args.dtype = dense.dtype;
    args.values = dense.data();
    args.threshold = threshold.data();
    args.channels = dense.shape[-1];
    args.cells = dense.count() / Max(1, args.channels);
    Place(call, dense.shape, args);
    const AllocateKept allocate = KeptOutputs(call, args.dense.ndim);
    const KeptSites kept = args.cells ? FromDense(device, args, allocate) : allocate(0);
    GatherOutput(call, device, dense, kept.rows, 1, {kept.count, args.channels});
    WriteShape(call, 3, args.output);
  }

  // Sets both shapes and the offset.
  static void Place(const Call& call, const Shape& dense, FromDenseArgs& args) {
    const auto offset = call.Optional<int64_t>("offset");
    const auto given = call.Optional("given_shape");
    const int ndim = dense.rank() - 2;
    for (int axis = 0; axis <= ndim; ++axis) {
      TFSO_REQUIRE(dense[axis] <= INT32_MAX, "Extents must be within int32, but `dense` has shape ",
                   dense.Text(), ".");
    }
    args.dense = {ndim, dense[0], {}};
    for (int a = 0; a < ndim; ++a) args.dense.extent[a] = dense[1 + a];
    args.output = given ? ReadShape(*given, ndim, -1) : args.dense;
    if (args.output.batch == -1) args.output.batch = args.dense.batch;
    TFSO_REQUIRE(args.dense.batch <= args.output.batch, "`shape` has batch size ",
                 args.output.batch, ", but `dense` has ", args.dense.batch, " samples.");
    if (!offset) return;
    if (offset->rank() > 0) RequireShape(*offset, "offset", {ndim}, "the axes of `dense`");
    for (int a = 0; a < ndim; ++a) {
      if (!given) args.output.extent[a] = kUnbounded;
      const int64_t first = offset->data()[offset->rank() ? a : 0];
      args.offset[a] = first;
      TFSO_REQUIRE(first >= INT32_MIN && first <= INT32_MAX - Max(0, args.dense.extent[a] - 1),
                   "Positions must be within int32, but `offset` moves axis ", a, " by ", first,
                   ".");
    }
  }
};

const Registration<ToDenseOp> kToDense("ToDense");
const Registration<FromDenseOp> kFromDense("FromDense");

}  // namespace
}  // namespace tfso::ops
