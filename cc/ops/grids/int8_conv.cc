#include "cc/core/grids/int8_conv.h"
#include "cc/ops/grids/batch_norm.h"
#include "cc/ops/grids/table.h"

namespace tfso::ops {
namespace {

struct Int8ConvOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const auto features = call.Input<float>("features");
    const auto kernel = call.Input<int8_t>("kernel");
    RequireRank(features, "features", 2, "[sites, channels]");
    RequireRank(kernel, "kernel", 4, "[taps, ceil(Cin / 4), Cout, 4]");
    const Table table = ReadTable(call, features.shape[0]);
    const int64_t inputs = features.shape[1];
    const int64_t outputs = kernel.shape[2];
    TFSO_REQUIRE(inputs > 0 && outputs > 0 && inputs <= kMaxInt8Products / table.taps,
                 "An int8 convolution needs channels, and at most 131,072 taps times input "
                 "channels, but has ",
                 table.taps, " taps from ", inputs, " channels to ", outputs, ".");
    RequireShape(kernel, "kernel", {table.taps, CeilDiv(inputs, kInt8Group), outputs, kInt8Group},
                 "`table` and `features`");
    const auto input_scale = call.Input<float>("input_scale");
    const auto zero_point = call.Input<int8_t>("zero_point");
    const auto output_scale = call.Input<float>("output_scale");
    RequireShape(input_scale, "input_scale", {inputs}, "the channels of `features`");
    RequireShape(zero_point, "zero_point", {inputs}, "the channels of `features`");
    RequireShape(output_scale, "output_scale", {outputs}, "the output channels of `kernel`");
    const void* bias =
        call.OptionalFloats("bias", DType::kFloat32, {outputs}, "the output channels of `kernel`");

    const Floats output(call.Output(0, TypeOf<float>(), {table.outputs, outputs}));
    // A node has these two even without a norm.
    for (const char* name : {"epsilon", "negative_slope"}) call.Input<double>(name);
    const std::vector<Tensor> vectors = call.List("norm");
    TFSO_REQUIRE(vectors.size() == 4 || (vectors.empty() && !call.Optional("residual")),
                 "`norm` must be four vectors, or none if there is no `residual`, but is ",
                 vectors.size(), ".");
    const void* residual =
        call.OptionalFloats("residual", DType::kFloat32, output.shape, "the output");
    const Normalization norm =
        vectors.empty() ? Normalization{} : ReadNormalization(call, output, vectors, false);
    Int8Conv(device, {table, ReadOrder(call, device, table), inputs, outputs, features.data(),
                      kernel.data(), input_scale.data(), zero_point.data(), output_scale.data(),
                      static_cast<const float*>(bias), static_cast<float*>(output.data()),
                      vectors.empty() ? nullptr : &norm, static_cast<const float*>(residual)});
  }
};

const Registration<Int8ConvOp> kInt8Conv("QuantizedSparseConv");

}  // namespace
}  // namespace tfso::ops
