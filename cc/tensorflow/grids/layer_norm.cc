#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

absl::Status InferLayerNorm(InferenceContext* c) {
  ShapeHandle features;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &features));
  c->set_output(0, features);
  for (int i = 1; i < c->num_outputs(); ++i) c->set_output(i, c->Vector(c->Dim(features, 1)));
  return absl::OkStatus();
}

REGISTER_OP("SparseOps>LayerNorm")
    .Input("features: T")
    .Input("scale: U")
    .Input("offset: U")
    .Input("epsilon: float64")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("U: {float, double}")
    .SetShapeFn(InferLayerNorm)
    .Doc("Normalises each row over its channels, and then scales and shifts each channel.");

REGISTER_OP("SparseOps>LayerNormGrad")
    .Input("features: T")
    .Input("scale: U")
    .Input("epsilon: float64")
    .Input("grad: T")
    .Output("features_grad: T")
    .Output("scale_grad: U")
    .Output("offset_grad: U")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("U: {float, double}")
    .SetShapeFn(InferLayerNorm)
    .Doc("The gradients of LayerNorm.");

TFSO_REGISTER_KERNEL("SparseOps>LayerNorm", .HostMemory("epsilon"));
TFSO_REGISTER_KERNEL("SparseOps>LayerNormGrad", .HostMemory("epsilon"));

}  // namespace
}  // namespace tfso::ops
