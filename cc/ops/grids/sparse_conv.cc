#include "cc/core/grids/sparse_conv.h"
#include "cc/ops/grids/batch_norm.h"
#include "cc/ops/grids/grid.h"
#include "cc/ops/grids/table.h"

namespace tfso::ops {
namespace {

class ConvolutionOp {
 public:
  explicit ConvolutionOp(const Attributes& attributes)
      : symmetric_(attributes.Bool("symmetric")),
        transposed_(attributes.Bool("transposed")),
        groups_(attributes.IntAtLeast("groups", 1)) {}

 protected:
  KernelLayout ReadLayout(const Call& call, const Floats& features, const Floats& kernel) const {
    TFSO_REQUIRE(kernel.rank() >= 3 && kernel.count() > 0,
                 "`kernel` must have shape [*size, channels, channels] with no size 0, but has ",
                 kernel.shape.Text(), ".");
    const int64_t channels = features.shape[1];
    const int64_t narrow = kernel.shape[-2];
    const int64_t wide = kernel.shape[-1];
    const int64_t taps = ReadTable(call, 0).taps;
    TFSO_REQUIRE(kernel.count() / (narrow * wide) == taps, "`kernel` must have the ", taps,
                 " taps of `table`, but has shape ", kernel.shape.Text(), ".");
    if (transposed_) {
      TFSO_REQUIRE(wide == channels,
                   "A transposed `kernel` is [*size, Cout / groups, Cin], so it must end in the ",
                   channels, " channels of `features`, but has shape ", kernel.shape.Text(), ".");
      TFSO_REQUIRE(channels % groups_ == 0, "`groups` must divide the ", channels,
                   " channels of `features`, but is ", groups_, ".");
      return {taps, groups_, channels / groups_, narrow, true, false};
    }
    TFSO_REQUIRE(channels > 0 && channels % narrow == 0,
                 "`kernel` is [*size, Cin / groups, Cout], so its ", narrow,
                 " input channels must divide the ", channels,
                 " channels of `features`; its shape is ", kernel.shape.Text(), ".");
    const int64_t groups = channels / narrow;
    TFSO_REQUIRE(wide % groups == 0, "`kernel` of shape ", kernel.shape.Text(), " makes ", groups,
                 " groups of the ", channels, " channels of `features`, and they must divide its ",
                 wide, " output channels.");
    return {taps, groups, narrow, wide / groups, false, false};
  }

  const bool symmetric_;

 private:
  const bool transposed_;
  const int64_t groups_;
};

template <bool kNormalizes>
class ForwardOp : public ConvolutionOp {
 public:
  explicit ForwardOp(const Attributes& attributes)
      : ConvolutionOp(attributes), fused_multiply_add_(attributes.Bool("fused_multiply_add")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const DType dtype = features.dtype;
    const Floats kernel = call.FloatInput("kernel", dtype);
    const KernelLayout layout = ReadLayout(call, features, kernel);
    const Table table = ReadTable(call, features.shape[0]);
    const void* bias =
        call.OptionalFloats("bias", dtype, {layout.outputs()}, "the output channels of `kernel`");
    const Floats output(call.Output(0, features.type, {table.outputs, layout.outputs()}));
    Normalization norm{};
    const void* residual = nullptr;
    if constexpr (kNormalizes) {
      norm = ReadNormalization(call, output, NormVectors(call), false);
      residual = call.OptionalFloats("residual", dtype, output.shape, "the output");
    }
    SparseConv(device, {dtype, table, ReadOrder(call, device, table), layout, features.data(),
                        kernel.data(), bias, output.data(), kNormalizes ? &norm : nullptr, residual,
                        fused_multiply_add_});
  }

 private:
  const bool fused_multiply_add_;
};

class FeaturesGradOp : public ConvolutionOp {
 public:
  using ConvolutionOp::ConvolutionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const Floats kernel = call.FloatInput("kernel", features.dtype);
    const Floats grad = call.FloatInput("grad", features.dtype);
    KernelLayout layout = ReadLayout(call, features, kernel).Adjoint();
    layout.mirrored = symmetric_;
    RequireRank(grad, "grad", 2, "[sites, channels]");
    const Table table = ReadTable(call, grad.shape[0]);
    RequireShape(grad, "grad", {table.inputs, layout.inputs()}, "`kernel`");
    RequireShape(features, "features", {table.outputs, layout.outputs()}, "`table`");
    SparseConv(device, {grad.dtype, table, ReadOrder(call, device, table), layout, grad.data(),
                        kernel.data(), nullptr, call.FloatOutput(0, grad.dtype, features.shape)});
  }
};

class KernelGradOp : public ConvolutionOp {
 public:
  using ConvolutionOp::ConvolutionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const Floats kernel = call.FloatInput("kernel", features.dtype);
    const Floats grad = call.FloatInput("grad", features.dtype);
    const KernelLayout layout = ReadLayout(call, features, kernel);
    const Table table = ReadTable(call, features.shape[0]);
    RequireShape(grad, "grad", {table.outputs, layout.outputs()}, "`table` and `kernel`");
    KernelGrad(device, {grad.dtype, table, ReadOrder(call, device, table), layout, features.data(),
                        grad.data(), call.FloatOutput(0, grad.dtype, kernel.shape)});
  }
};

const Registration<ForwardOp<false>> kSparseConv("SparseConv");
const Registration<ForwardOp<true>> kSparseConvBatchNorm("SparseConvBatchNorm");
const Registration<FeaturesGradOp> kFeaturesGrad("SparseConvFeaturesGrad");
const Registration<KernelGradOp> kKernelGrad("SparseConvKernelGrad");

}  // namespace
}  // namespace tfso::ops
