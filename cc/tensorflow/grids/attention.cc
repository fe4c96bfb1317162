#include "cc/tensorflow/registration.h"

// What attention and its gradient share.
#define TFSO_REGISTER_ATTENTION_OP(name) \
  REGISTER_OP(name)                      \
      .Input("qkv: T")                   \
      .Input("coords: int64")            \
      .Input("codes: int64")             \
      .Attr("T: " TFSO_FEATURE_TYPES)    \
      .Attr("U: {float, double}")        \
      .Attr("heads: int >= 1")           \
      .Attr("patch_size: int >= 1")      \
      .Attr("is_sorted: bool = false")

namespace tfso::ops {
namespace {

TFSO_REGISTER_ATTENTION_OP("SparseOps>PatchAttention")
    .Output("output: T")
    .Output("log_sums: U")
    .SetShapeFn([](InferenceContext* c) {
      int64_t heads;
      DimensionHandle channels;
      TF_RETURN_IF_ERROR(c->GetAttr("heads", &heads));
      TF_RETURN_IF_ERROR(c->Divide(SizeOfInput(c, 0, 1), 3, true, &channels));
      c->set_output(0, c->Matrix(SizeOfInput(c, 0, 0), channels));
      c->set_output(1, c->Matrix(SizeOfInput(c, 0, 0), heads));
      return absl::OkStatus();
    })
    .Doc(R"(Sorts each sample's sites by their codes, and lets them attend within patches.

qkv: [N, 3 * C], whose channels split as [3, heads, C / heads].
codes: [N]. They sort each sample before the next.
is_sorted: In place of the codes, `codes` holds what CurveOrder makes of them.
log_sums: For the gradient.)");

TFSO_REGISTER_ATTENTION_OP("SparseOps>PatchAttentionGrad")
    .Input("output: T")
    .Input("log_sums: U")
    .Input("grad: T")
    .Output("qkv_grad: T")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of PatchAttention.");

TFSO_REGISTER_KERNEL("SparseOps>PatchAttention", );
TFSO_REGISTER_KERNEL("SparseOps>PatchAttentionGrad", );

}  // namespace
}  // namespace tfso::ops
