#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>Pool", );
TFSO_REGISTER_KERNEL("SparseOps>PoolGrad", );

}  // namespace
}  // namespace tfso::ops
