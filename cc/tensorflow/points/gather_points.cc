#include "cc/tensorflow/registration.h"

// The optional inputs, which come last.
#define TFSO_WITH_SPLITS                               \
  Input("feature_splits: has_feature_splits * int64")  \
      .Input("index_splits: has_index_splits * int64") \
      .Attr("has_feature_splits: int >= 0 = 0")        \
      .Attr("has_index_splits: int >= 0 = 0")

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>GatherPoints")
    .Input("features: T")
    .Input("indices: int64")
    .TFSO_WITH_SPLITS.Output("output: T")
    .Attr("T: {half, bfloat16, float, double, int64}")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->Concatenate(c->input(1), c->Vector(SizeOfInput(c, 0, -1)), &shape));
      c->set_output(0, shape);
      return absl::OkStatus();
    })
    .Doc(R"(The row of `features` that each index names in its own sample, or zeros for -1.

features: [P, C] or [B, P, C].
indices: Of any shape, which for a batch starts with B.
feature_splits: [B + 1]. It makes [P, C] a ragged batch.
index_splits: [B + 1]. It cuts the first axis of `indices` into samples.)");

REGISTER_OP("SparseOps>GatherPointsGrad")
    .Input("features: T")
    .Input("indices: int64")
    .Input("grad: T")
    .TFSO_WITH_SPLITS.Output("features_grad: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of GatherPoints. Of `features` it reads only the shape.");

TFSO_REGISTER_KERNEL("SparseOps>GatherPoints",
                     .HostMemory("feature_splits").HostMemory("index_splits"));
TFSO_REGISTER_KERNEL("SparseOps>GatherPointsGrad",
                     .HostMemory("feature_splits").HostMemory("index_splits"));

}  // namespace
}  // namespace tfso::ops
