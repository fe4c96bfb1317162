#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Gelu")
    .Input("features: T")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("Each value times the standard normal distribution's function there: the exact GELU.");

REGISTER_OP("SparseOps>GeluGrad")
    .Input("features: T")
    .Input("grad: T")
    .Output("features_grad: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of Gelu.");

TFSO_REGISTER_KERNEL("SparseOps>Gelu", );
TFSO_REGISTER_KERNEL("SparseOps>GeluGrad", );

}  // namespace
}  // namespace tfso::ops
