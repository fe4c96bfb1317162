#include "cc/tensorflow/registration.h"

// What the blend and its two gradients share.
#define TFSO_REGISTER_BLEND_OP(name) \
  REGISTER_OP(name)                  \
      .Input("features: T")          \
      .Input("rows: int64")          \
      .Input("weights: float64")     \
      .Attr("T: " TFSO_FEATURE_TYPES)

namespace tfso::ops {
namespace {

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRows")
    .Output("output: T")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(1), 1, &shape));
      TF_RETURN_IF_ERROR(c->ReplaceDim(shape, -1, SizeOfInput(c, 0, 1), &shape));
      c->set_output(0, shape);
      return absl::OkStatus();
    })
    .Doc(R"(output[p] = the sum over k of weights[p][k] * features[rows[p][k]].

rows: [..., K], with -1 for an absent row.)");

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRowsFeaturesGrad")
    .Input("grad: T")
    .Output("features_grad: T")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("BlendRows's gradient to its features, of which only the shape is read.");

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRowsWeightsGrad")
    .Input("grad: T")
    .Output("weights_grad: float64")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(2));
      return absl::OkStatus();
    })
    .Doc("BlendRows's gradient to its weights, of which only the shape is read.");

TFSO_REGISTER_KERNEL("SparseOps>BlendRows", );
TFSO_REGISTER_KERNEL("SparseOps>BlendRowsFeaturesGrad", );
TFSO_REGISTER_KERNEL("SparseOps>BlendRowsWeightsGrad", );

}  // namespace
}  // namespace tfso::ops
