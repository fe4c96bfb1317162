#include "cc/tensorflow/registration.h"

// What batch norm and its gradient share. Each returns a matrix and two vectors over channels.
#define TFSO_REGISTER_BATCH_NORM_OP(name) \
  REGISTER_OP(name)                       \
      .Input("features: T")               \
      .Input("scale: U")                  \
      .Input("offset: U")                 \
      .Input("mean: U")                   \
      .Input("variance: U")               \
      .Input("epsilon: float64")          \
      .Input("negative_slope: float64")   \
      .Attr("T: " TFSO_FEATURE_TYPES)     \
      .Attr("U: {float, double}")         \
      .Attr("training: bool")             \
      .SetShapeFn(InferBatchNorm)

namespace tfso::ops {
namespace {

absl::Status InferBatchNorm(InferenceContext* c) {
  ShapeHandle features;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &features));
  c->set_output(0, features);
  for (int i : {1, 2}) c->set_output(i, c->Vector(c->Dim(features, 1)));
  return absl::OkStatus();
}

TFSO_REGISTER_BATCH_NORM_OP("SparseOps>BatchNorm")
    .Output("output: T")
    .Output("used_mean: U")
    .Output("used_variance: U")
    .Doc(R"(Normalises each channel over the rows, and applies a leaky ReLU.

negative_slope: 0 for ReLU, 1 for no activation.
training: Use the mean and biased variance of the rows, if there are any, and not the given ones.)");

TFSO_REGISTER_BATCH_NORM_OP("SparseOps>BatchNormGrad")
    .Input("grad: T")
    .Output("features_grad: T")
    .Output("scale_grad: U")
    .Output("offset_grad: U")
    .Doc("BatchNorm's gradients, given the mean and variance that it used.");

REGISTER_OP("SparseOps>SumRows")
    .Input("values: T")
    .Output("sums: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle values;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &values));
      c->set_output(0, c->Vector(c->Dim(values, 1)));
      return absl::OkStatus();
    })
    .Doc("A bias's gradient. Unlike BiasAddGrad, its bits do not depend on the thread count.");

TFSO_REGISTER_KERNEL("SparseOps>BatchNorm", .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>BatchNormGrad",
                     .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>SumRows", );

}  // namespace
}  // namespace tfso::ops
