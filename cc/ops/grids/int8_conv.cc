#include "cc/core/grids/int8_conv.h"
#include "cc/ops/grids/batch_norm.h"
#include "cc/ops/grids/table.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>QuantizedSparseConv")
    .Input("features: T")
    .Input("kernel: int8")
    .Input("table: uint32")
    .Input("order: uint32")
    .Input("input_scale: float")
    .Input("zero_point: int8")
    .Input("output_scale: float")
    // These two precede the lists. After an empty one, eager calls would pass them through a GPU.
    .Input("epsilon: float64")
    .Input("negative_slope: float64")
    .Input("norm: norm_vectors * float")
    .Input("bias: has_bias * T")
    .Input("residual: has_residual * T")
    .Output("output: T")
    .Attr("T: {float}")
    .Attr("norm_vectors: int >= 0 = 0")
    .Attr("has_bias: int >= 0 = 0")
    .Attr("has_residual: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle kernel, table;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 4, &kernel));
      TF_RETURN_IF_ERROR(c->WithRank(c->input(2), 2, &table));
      c->set_output(0, c->Matrix(c->Dim(table, 1), c->Dim(kernel, 2)));
      return absl::OkStatus();
    })
    .Doc(R"(SparseConv on int8 weights, and on features that it rounds to levels from 0 to 127.

kernel: [taps, ceil(Cin / 4), Cout, 4], with input channel c at [:, c / 4, :, c % 4].
input_scale: [Cin]. A level is features * input_scale + zero_point, clamped and rounded.
output_scale: [Cout]. It multiplies the exact sums of (level - zero_point) * kernel.
norm: Nothing, or the scale, offset, mean and variance of a batch norm, as in SparseConvBatchNorm.
  Only with them do epsilon, negative_slope and a residual apply.)");

template <class Device>
class Int8ConvOp : public Kernel<Device> {
 public:
  explicit Int8ConvOp(OpKernelConstruction* c)
      : Kernel<Device>(c), norm_vectors_(Attr<int64_t>(c, "norm_vectors")) {}

 private:
  static constexpr int kFirstNormInput = 9;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Tensor& kernel = context->input(1);
    RequireRank(features, "features", 2, "[sites, channels]");
    RequireRank(kernel, "kernel", 4, "[taps, ceil(Cin / 4), Cout, 4]");
    const Table table = ReadTable(context->input(2), features.dim_size(0));
    const int64_t inputs = features.dim_size(1);
    const int64_t outputs = kernel.dim_size(2);
    TFSO_REQUIRE(inputs > 0 && outputs > 0 && inputs <= kMaxInt8Products / table.taps,
                 "An int8 convolution needs channels, and at most 131,072 taps times input "
                 "channels, but has ",
                 table.taps, " taps from ", inputs, " channels to ", outputs, ".");
    RequireShape(kernel, "kernel",
                 MakeShape({table.taps, CeilDiv(inputs, kInt8Group), outputs, kInt8Group}),
                 "`table` and `features`");
    RequireShape(context->input(4), "input_scale", {inputs}, "the channels of `features`");
    RequireShape(context->input(5), "zero_point", {inputs}, "the channels of `features`");
    RequireShape(context->input(6), "output_scale", {outputs}, "the output channels of `kernel`");
    const Tensor* bias = Optional(context, "bias");
    if (bias) RequireShape(*bias, "bias", {outputs}, "the output channels of `kernel`");

    const Tensor& output = device.Output(0, MakeShape({table.outputs, outputs}));
    const Tensor* residual = Optional(context, "residual");
    TFSO_REQUIRE(norm_vectors_ == 4 || (norm_vectors_ == 0 && !residual),
                 "`norm` must be four vectors, or none if there is no `residual`, but is ",
                 norm_vectors_, ".");
    if (residual) RequireShape(*residual, "residual", output.shape(), "the output");
    const Normalization norm = norm_vectors_
                                   ? ReadNormalization(context, output, kFirstNormInput, false)
                                   : Normalization{};
    Int8Conv(
        device,
        {table, ReadOrder<Device>(context->input(3), table), inputs, outputs, Data<float>(features),
         Data<int8_t>(kernel), Data<float>(context->input(4)), Data<int8_t>(context->input(5)),
         Data<float>(context->input(6)), bias ? Data<float>(*bias) : nullptr, Data<float>(output),
         norm_vectors_ ? &norm : nullptr, residual ? Data<float>(*residual) : nullptr});
  }

  const int64_t norm_vectors_;
};

TFSO_REGISTER_KERNEL("SparseOps>QuantizedSparseConv", Int8ConvOp,
                     .HostMemory("epsilon").HostMemory("negative_slope"));

}  // namespace
}  // namespace tfso::ops
