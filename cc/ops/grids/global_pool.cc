#include "cc/core/grids/global_pool.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>GlobalPool")
    .Input("features: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("output: T")
    .Output("counts: int64")
    .Output("winners: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("reduce: {'sum', 'mean', 'max'}")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(c->UnknownDim(), SizeOfInput(c, 0, 1)));
      c->set_output(1, c->Vector(c->UnknownDim()));
      c->set_output(2, c->UnknownShapeOfRank(2));
      return absl::OkStatus();
    })
    .Doc(R"(Merges the rows of each sample. An empty sample gives zeros.

counts: The sites of each sample.
winners: For 'max', the row of each output's first maximum, or -1. Otherwise empty.)");

REGISTER_OP("SparseOps>Broadcast")
    .Input("values: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("features: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(SizeOfInput(c, 1, 0), SizeOfInput(c, 0, 1)));
      return absl::OkStatus();
    })
    .Doc("Gives each site the values of its sample.");

template <class Device>
class GlobalPoolOp : public Kernel<Device> {
 public:
  explicit GlobalPoolOp(OpKernelConstruction* c)
      : Kernel<Device>(c), reduce_(ChoiceAttr(c, "reduce", ReduceNamed)) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Sites sites = ReadSites("coords", context->input(1), context->input(2));
    RequireRowForEachSite(features, sites);
    const int64_t batch = sites.shape.batch;
    const int64_t channels = features.dim_size(1);
    const Tensor& output = device.Output(0, MakeShape({batch, channels}));
    int64_t* counts = Data<int64_t>(device.Output(1, {batch}));
    int64_t* winners =
        Data<int64_t>(device.Output(2, {batch, reduce_ == Reduce::kMax ? channels : 0}));
    if (output.NumElements() == 0) return device.Zero(counts, batch * sizeof(int64_t));
    GlobalPool(device, {FeatureType(features), reduce_, sites, channels, features.data(),
                        output.data(), counts, winners});
  }

  const Reduce reduce_;
};

template <class Device>
class BroadcastOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& values = context->input(0);
    const Sites sites = ReadSites("coords", context->input(1), context->input(2));
    RequireRank(values, "values", 2, "[batch, channels]");
    RequireShape(values, "values", MakeShape({sites.shape.batch, values.dim_size(1)}),
                 "the grid's batch size");
    GatherOutput(device, values, sites.coords, 1 + sites.shape.ndim,
                 MakeShape({sites.count, values.dim_size(1)}));
  }
};

TFSO_REGISTER_KERNEL("SparseOps>GlobalPool", GlobalPoolOp, .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Broadcast", BroadcastOp, .HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
