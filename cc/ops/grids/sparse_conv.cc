#include "cc/core/grids/sparse_conv.h"
#include "cc/ops/grids/batch_norm.h"
#include "cc/ops/grids/table.h"

// What the convolution and its two gradients share.
#define TFSO_REGISTER_CONV_OP(name)     \
  REGISTER_OP(name)                     \
      .Input("features: T")             \
      .Input("kernel: T")               \
      .Input("table: uint32")           \
      .Input("order: uint32")           \
      .Attr("T: " TFSO_FEATURE_TYPES)   \
      .Attr("transposed: bool = false") \
      .Attr("groups: int >= 1 = 1")     \
      .Attr("symmetric: bool = false")

namespace tfso::ops {
namespace {

absl::Status InferSparseConv(InferenceContext* c) {
  ShapeHandle kernel, table;
  bool transposed;
  int64_t groups;
  TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(1), 3, &kernel));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(2), 2, &table));
  TF_RETURN_IF_ERROR(c->GetAttr("transposed", &transposed));
  TF_RETURN_IF_ERROR(c->GetAttr("groups", &groups));
  DimensionHandle channels = c->Dim(kernel, -1);
  if (transposed) TF_RETURN_IF_ERROR(c->Multiply(c->Dim(kernel, -2), groups, &channels));
  c->set_output(0, c->Matrix(c->Dim(table, 1), channels));
  return absl::OkStatus();
}

TFSO_REGISTER_CONV_OP("SparseOps>SparseConv")
    .Input("bias: has_bias * T")
    .Output("output: T")
    .Attr("has_bias: int >= 0 = 0")
    .Attr("fused_multiply_add: bool = true")
    .SetShapeFn(InferSparseConv)
    .Doc(R"(output[o] = bias + the sum over taps t of features[table[t][o]] @ kernel[t].

kernel: [*size, Cin / groups, Cout], from which the groups follow.
transposed: The kernel is [*size, Cout / groups, Cin].
groups: The groups of a transposed kernel.
symmetric: The table with its taps in reverse order is its own reverse.
fused_multiply_add: If false, every CPU gives the same bits, more slowly. A GPU ignores it.)");

TFSO_REGISTER_CONV_OP("SparseOps>SparseConvBatchNorm")
    .Input("scale: U")
    .Input("offset: U")
    .Input("mean: U")
    .Input("variance: U")
    .Input("epsilon: float64")
    .Input("negative_slope: float64")
    .Input("bias: has_bias * T")
    .Input("residual: has_residual * T")
    .Output("output: T")
    .Attr("U: {float, double}")
    .Attr("has_bias: int >= 0 = 0")
    .Attr("has_residual: int >= 0 = 0")
    .Attr("fused_multiply_add: bool = true")
    .SetShapeFn(InferSparseConv)
    .Doc(R"(SparseConv, and then BatchNorm at inference on each block while it is in the cache.

residual: Shaped like the output. It is added after the norm, and before the activation.)");

TFSO_REGISTER_CONV_OP("SparseOps>SparseConvFeaturesGrad")
    .Input("grad: T")
    .Output("features_grad: T")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc(R"(SparseConv's gradient to its features, of which only the shape is read.

table: The reversed table, or a symmetric table itself.)");

TFSO_REGISTER_CONV_OP("SparseOps>SparseConvKernelGrad")
    .Input("grad: T")
    .Output("kernel_grad: T")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(1));
      return absl::OkStatus();
    })
    .Doc("SparseConv's gradient to its kernel, of which only the shape is read.");

template <class Device>
class ConvolutionOp : public Kernel<Device> {
 public:
  explicit ConvolutionOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        symmetric_(Attr<bool>(c, "symmetric")),
        transposed_(Attr<bool>(c, "transposed")),
        groups_(Attr<int64_t>(c, "groups")) {}

 protected:
  KernelLayout ReadLayout(OpKernelContext* context) const {
    const Tensor& features = context->input(0);
    const Tensor& kernel = context->input(1);
    const Tensor& table = context->input(2);
    RequireRank(features, "features", 2, "[sites, channels]");
    TFSO_REQUIRE(kernel.dims() >= 3 && kernel.NumElements() > 0,
                 "`kernel` must have shape [*size, channels, channels] with no size 0, but has ",
                 ShapeOf(kernel), ".");
    const int64_t channels = features.dim_size(1);
    const int64_t narrow = kernel.dim_size(kernel.dims() - 2);
    const int64_t wide = kernel.dim_size(kernel.dims() - 1);
    const int64_t taps = kernel.NumElements() / (narrow * wide);
    TFSO_REQUIRE(ReadTable(table, 0).taps == taps, "`kernel` must have the ", table.dim_size(0),
                 " taps of `table`, but has shape ", ShapeOf(kernel), ".");
    if (transposed_) {
      TFSO_REQUIRE(wide == channels,
                   "A transposed `kernel` is [*size, Cout / groups, Cin], so it must end in the ",
                   channels, " channels of `features`, but has shape ", ShapeOf(kernel), ".");
      TFSO_REQUIRE(channels % groups_ == 0, "`groups` must divide the ", channels,
                   " channels of `features`, but is ", groups_, ".");
      return {taps, groups_, channels / groups_, narrow, true, false};
    }
    TFSO_REQUIRE(channels > 0 && channels % narrow == 0,
                 "`kernel` is [*size, Cin / groups, Cout], so its ", narrow,
                 " input channels must divide the ", channels,
                 " channels of `features`; its shape is ", ShapeOf(kernel), ".");
    const int64_t groups = channels / narrow;
    TFSO_REQUIRE(wide % groups == 0, "`kernel` of shape ", ShapeOf(kernel), " makes ", groups,
                 " groups of the ", channels, " channels of `features`, and they must divide its ",
                 wide, " output channels.");
    return {taps, groups, narrow, wide / groups, false, false};
  }

  const bool symmetric_;

 private:
  const bool transposed_;
  const int64_t groups_;
};

template <class Device, bool kNormalizes>
class ForwardOp : public ConvolutionOp<Device> {
 public:
  explicit ForwardOp(OpKernelConstruction* c)
      : ConvolutionOp<Device>(c), fused_multiply_add_(Attr<bool>(c, "fused_multiply_add")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const KernelLayout layout = this->ReadLayout(context);
    const Table table = ReadTable(context->input(2), features.dim_size(0));
    const Tensor* bias = Optional(context, "bias");
    if (bias) RequireShape(*bias, "bias", {layout.outputs()}, "the output channels of `kernel`");
    const Tensor& output = device.Output(0, MakeShape({table.outputs, layout.outputs()}));
    const Normalization norm =
        kNormalizes ? ReadNormalization(context, output, 4, false) : Normalization{};
    const Tensor* residual = kNormalizes ? Optional(context, "residual") : nullptr;
    if (residual) RequireShape(*residual, "residual", output.shape(), "the output");
    SparseConv(device, {FeatureType(features), table, ReadOrder<Device>(context->input(3), table),
                        layout, features.data(), context->input(1).data(),
                        bias ? bias->data() : nullptr, output.data(), kNormalizes ? &norm : nullptr,
                        residual ? residual->data() : nullptr, fused_multiply_add_});
  }

  const bool fused_multiply_add_;
};

template <class Device>
using SparseConvOp = ForwardOp<Device, false>;
template <class Device>
using SparseConvBatchNormOp = ForwardOp<Device, true>;

template <class Device>
class FeaturesGradOp : public ConvolutionOp<Device> {
  using ConvolutionOp<Device>::ConvolutionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Tensor& grad = context->input(4);
    KernelLayout layout = this->ReadLayout(context).Adjoint();
    layout.mirrored = this->symmetric_;
    RequireRank(grad, "grad", 2, "[sites, channels]");
    const Table table = ReadTable(context->input(2), grad.dim_size(0));
    RequireShape(grad, "grad", MakeShape({table.inputs, layout.inputs()}), "`kernel`");
    RequireShape(features, "features", MakeShape({table.outputs, layout.outputs()}), "`table`");
    SparseConv(device, {FeatureType(grad), table, ReadOrder<Device>(context->input(3), table),
                        layout, grad.data(), context->input(1).data(), nullptr,
                        device.Output(0, features.shape()).data()});
  }
};

template <class Device>
class KernelGradOp : public ConvolutionOp<Device> {
  using ConvolutionOp<Device>::ConvolutionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Tensor& grad = context->input(4);
    const KernelLayout layout = this->ReadLayout(context);
    const Table table = ReadTable(context->input(2), features.dim_size(0));
    RequireShape(grad, "grad", MakeShape({table.outputs, layout.outputs()}),
                 "`table` and `kernel`");
    KernelGrad(device,
               {FeatureType(grad), table, ReadOrder<Device>(context->input(3), table), layout,
                features.data(), grad.data(), device.Output(0, context->input(1).shape()).data()});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>SparseConv", SparseConvOp, );
TFSO_REGISTER_KERNEL("SparseOps>SparseConvBatchNorm", SparseConvBatchNormOp,
                     .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>SparseConvFeaturesGrad", FeaturesGradOp, );
TFSO_REGISTER_KERNEL("SparseOps>SparseConvKernelGrad", KernelGradOp, );

}  // namespace
}  // namespace tfso::ops
