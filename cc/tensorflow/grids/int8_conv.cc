#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>QuantizedSparseConv",
                     .HostMemory("epsilon").HostMemory("negative_slope"));

}  // namespace
}  // namespace tfso::ops
