#include "cc/ops/arrays/piece_shapes.h"
#include "cc/tensorflow/arrays/pieces.h"

namespace tfso::ops {
namespace {

absl::Status InferUnpack(InferenceContext* c) {
  ShapeHandle value = c->input(0);
  ShapeHandle piece = c->UnknownShape();
  if (c->RankKnown(value)) {
    int64_t given;
    TF_RETURN_IF_ERROR(c->GetAttr("axis", &given));
    int axis = 0;
    TF_RETURN_IF_ERROR(StatusOf([&] { axis = CheckedAxis(given, c->Rank(value)); }));
    DimensionHandle count;
    ShapeHandle before, after;
    TF_RETURN_IF_ERROR(c->WithValue(c->Dim(value, axis), c->num_outputs(), &count));
    TF_RETURN_IF_ERROR(c->Subshape(value, 0, axis, &before));
    TF_RETURN_IF_ERROR(c->Subshape(value, axis + 1, &after));
    TF_RETURN_IF_ERROR(c->Concatenate(before, after, &piece));
  }
  for (int i = 0; i < c->num_outputs(); ++i) c->set_output(i, piece);
  return absl::OkStatus();
}

REGISTER_OP("SparseOps>Unpack")
    .Input("value: T")
    .Output("output: num * T")
    .Attr("num: int >= 0")
    .Attr("T: type")
    .Attr("axis: int = 0")
    .SetShapeFn(InferUnpack)
    .Doc("Cuts a tensor into its slices along an axis, as tf.unstack does.");

TFSO_REGISTER_PIECES_KERNEL("SparseOps>Unpack", "value", );

}  // namespace
}  // namespace tfso::ops
