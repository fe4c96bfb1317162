#include "cc/core/grids/dense.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>ToDense")
    .Input("features: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("dense: T")
    .Output("cells: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      const int64_t columns = c->Value(SizeOfInput(c, 1, 1));
      ShapeHandle dense = c->UnknownShape();
      if (columns >= 2 && columns <= 1 + kMaxDims) {
        TF_RETURN_IF_ERROR(c->Concatenate(c->UnknownShapeOfRank(columns),
                                          c->Vector(SizeOfInput(c, 0, 1)), &dense));
      }
      c->set_output(0, dense);
      c->set_output(1, c->Vector(SizeOfInput(c, 1, 0)));
      return absl::OkStatus();
    })
    .Doc(R"(Places a grid's features in zeros of shape [*shape, C].

cells: Each site's row in the output, seen as a matrix.)");

REGISTER_OP("SparseOps>FromDense")
    .Input("dense: T")
    .Input("threshold: T")
    .Input("offset: has_offset * int64")
    .Input("given_shape: has_shape * int32")
    .Output("features: T")
    .Output("coords: int64")
    .Output("cells: int64")
    .Output("shape: int32")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("has_offset: int >= 0 = 0")
    .Attr("has_shape: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      const int rank = c->Rank(c->input(0));
      const DimensionHandle rows = c->UnknownDim();
      const DimensionHandle columns = rank >= 3 ? c->MakeDim(rank - 1) : c->UnknownDim();
      c->set_output(0, c->Matrix(rows, SizeOfInput(c, 0, -1)));
      c->set_output(1, c->Matrix(rows, columns));
      c->set_output(2, c->Vector(rows));
      c->set_output(3, c->Vector(columns));
      return absl::OkStatus();
    })
    .Doc(R"(Keeps the cells with a magnitude above the threshold that, moved, lie in the shape.

offset: A scalar, or [D].
given_shape: [1 + D]. A batch size of -1 is the input's. By default it is the input's shape, or
  with an offset unbounded.
cells: Each site's row in the input, seen as a matrix.)");

template <class Device>
class ToDenseOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Sites sites = ReadSites("coords", context->input(1), context->input(2));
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
    const int64_t channels = features.dim_size(1);
    sizes.push_back(channels);
    // Beyond this, the size in bytes would overflow before any allocation could fail.
    if (count * Max(1, channels) > 0x1p59) {
      throw absl::ResourceExhaustedError(Message("Out of memory for a dense array of shape ",
                                                 Tuple(sizes.data(), sizes.size()), "."));
    }
    int64_t* cells = Data<int64_t>(device.Output(1, {sites.count}));
    FindCells(device, sites, cells);
    const Tensor& dense = device.Output(0, MakeShape(sizes));
    ScatterRows(device, {FeatureType(features),
                         dense.NumElements() / Max(1, channels),
                         channels,
                         {{features.data(), cells, sites.count}},
                         dense.data()});
  }
};

template <class Device>
class FromDenseOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& dense = context->input(0);
    const Tensor& threshold = context->input(1);
    RequireNdim("dense", dense.dims() - 2, dense);
    RequireRank(threshold, "threshold", 0, "[]");
    FromDenseArgs args{};
    args.dtype = FeatureType(dense);
    args.values = dense.data();
    args.threshold = threshold.data();
    args.channels = dense.dim_size(dense.dims() - 1);
    args.cells = dense.NumElements() / Max(1, args.channels);
    Place(context, args);
    const AllocateKept allocate = KeptOutputs(device, args.dense.ndim);
    const KeptSites kept = args.cells ? FromDense(device, args, allocate) : allocate(0);
    GatherOutput(device, dense, kept.rows, 1, {kept.count, args.channels});
    WriteShape(device, 3, args.output);
  }

  // Sets both shapes and the offset.
  static void Place(OpKernelContext* context, FromDenseArgs& args) {
    const Tensor& dense = context->input(0);
    const Tensor* offset = Optional(context, "offset");
    const Tensor* given = Optional(context, "given_shape");
    const int ndim = dense.dims() - 2;
    for (int axis = 0; axis <= ndim; ++axis) {
      TFSO_REQUIRE(dense.dim_size(axis) <= INT32_MAX,
                   "Extents must be within int32, but `dense` has shape ", ShapeOf(dense), ".");
    }
    args.dense = {ndim, dense.dim_size(0), {}};
    for (int a = 0; a < ndim; ++a) args.dense.extent[a] = dense.dim_size(1 + a);
    args.output = given ? ReadShape(*given, ndim, -1) : args.dense;
    if (args.output.batch == -1) args.output.batch = args.dense.batch;
    TFSO_REQUIRE(args.dense.batch <= args.output.batch, "`shape` has batch size ",
                 args.output.batch, ", but `dense` has ", args.dense.batch, " samples.");
    if (!offset) return;
    if (offset->dims() > 0) RequireShape(*offset, "offset", {ndim}, "the axes of `dense`");
    for (int a = 0; a < ndim; ++a) {
      if (!given) args.output.extent[a] = kUnbounded;
      const int64_t first = Data<int64_t>(*offset)[offset->dims() ? a : 0];
      args.offset[a] = first;
      TFSO_REQUIRE(first >= INT32_MIN && first <= INT32_MAX - Max(0, args.dense.extent[a] - 1),
                   "Positions must be within int32, but `offset` moves axis ", a, " by ", first,
                   ".");
    }
  }
};

TFSO_REGISTER_KERNEL("SparseOps>ToDense", ToDenseOp, .HostMemory("shape"));
TFSO_REGISTER_KERNEL(
    "SparseOps>FromDense", FromDenseOp,
    .HostMemory("threshold").HostMemory("offset").HostMemory("given_shape").HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
