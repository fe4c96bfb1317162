#include "cc/core/grids/pool.h"
#include "cc/ops/grids/table.h"

#define TFSO_POOLING_ATTR "pooling: {'max', 'sum', 'active_mean', 'window_mean'}"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Pool")
    .Input("features: T")
    .Input("table: uint32")
    .Input("ranked_by: has_ranked_by * T")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("has_ranked_by: int >= 0 = 0")
    .Attr(TFSO_POOLING_ATTR)
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(SizeOfInput(c, 1, 1), SizeOfInput(c, 0, 1)));
      return absl::OkStatus();
    })
    .Doc(R"(Merges the input rows that each output row's taps read. With none, it is zero.

ranked_by: For 'max', takes the features where these are largest. Second derivatives need it.)");

REGISTER_OP("SparseOps>PoolGrad")
    .Input("features: T")
    .Input("table: uint32")
    .Input("reversed: uint32")
    .Input("grad: T")
    .Output("features_grad: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr(TFSO_POOLING_ATTR)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of Pool. The first maximum gets all of it.");

template <class Device>
class PoolingOp : public Kernel<Device> {
 public:
  explicit PoolingOp(OpKernelConstruction* c)
      : Kernel<Device>(c), pooling_(ChoiceAttr(c, "pooling", PoolingNamed)) {}

 protected:
  Windows ReadWindows(OpKernelContext* context) const {
    const Tensor& features = context->input(0);
    RequireRank(features, "features", 2, "[sites, channels]");
    return {FeatureType(features), pooling_, ReadTable(context->input(1), features.dim_size(0)),
            features.dim_size(1)};
  }

 private:
  const Pooling pooling_;
};

template <class Device>
class PoolOp : public PoolingOp<Device> {
  using PoolingOp<Device>::PoolingOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Windows windows = this->ReadWindows(context);
    const Tensor* features = &context->input(0);
    const Tensor* ranked_by = Optional(context, "ranked_by");
    if (ranked_by) {
      TFSO_REQUIRE(windows.pooling == Pooling::kMax, "`ranked_by` is only for `pooling` 'max'.");
      RequireShape(*ranked_by, "ranked_by", features->shape(), "`features`");
    }
    const Tensor& output = device.Output(0, MakeShape({windows.table.outputs, windows.channels}));
    if (output.NumElements() == 0) return;
    Pool(device,
         {windows, features->data(), ranked_by ? ranked_by->data() : nullptr, output.data()});
  }
};

template <class Device>
class PoolGradOp : public PoolingOp<Device> {
  using PoolingOp<Device>::PoolingOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Windows windows = this->ReadWindows(context);
    const Tensor& features = context->input(0);
    const Tensor& reversed = context->input(2);
    const Tensor& grad = context->input(3);
    RequireShape(reversed, "reversed", {windows.table.taps, windows.table.inputs},
                 "`table` and `features`");
    RequireShape(grad, "grad", MakeShape({windows.table.outputs, windows.channels}),
                 "`table` and `features`");
    const Tensor& output = device.Output(0, features.shape());
    if (output.NumElements() == 0) return;
    PoolGrad(device,
             {windows, Data<uint32_t>(reversed), features.data(), grad.data(), output.data()});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>Pool", PoolOp, );
TFSO_REGISTER_KERNEL("SparseOps>PoolGrad", PoolGradOp, );

}  // namespace
}  // namespace tfso::ops
