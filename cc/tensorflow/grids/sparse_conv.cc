#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>SparseConv", );
TFSO_REGISTER_KERNEL("SparseOps>SparseConvBatchNorm",
                     .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>SparseConvFeaturesGrad", );
TFSO_REGISTER_KERNEL("SparseOps>SparseConvKernelGrad", );

}  // namespace
}  // namespace tfso::ops
