#include "cc/tensorflow/arrays/pieces.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Concat")
    .Input("values: N * T")
    .Input("axis: Tidx")
    .Output("output: T")
    .Attr("N: int >= 1")
    .Attr("T: type")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .SetShapeFn(tensorflow::shape_inference::ConcatV2Shape)
    .Doc("Joins tensors along an axis, as tf.concat does.");

absl::Status InferSplit(InferenceContext* c) {
  const ShapeHandle value = c->input(0);
  DimensionHandle axis = c->UnknownDim();
  ShapeHandle sizes;
  if (c->RankKnown(value)) {
    TF_RETURN_IF_ERROR(c->MakeDimForScalarInputWithNegativeIndexing(2, c->Rank(value), &axis));
  }
  TF_RETURN_IF_ERROR(c->MakeShapeFromShapeTensor(1, &sizes));
  TF_RETURN_IF_ERROR(c->WithRank(sizes, c->num_outputs(), &sizes));
  for (int i = 0; i < c->num_outputs(); ++i) {
    ShapeHandle piece = c->RankKnown(value) ? c->UnknownShapeOfRank(c->Rank(value)) : value;
    if (c->ValueKnown(axis)) {
      TF_RETURN_IF_ERROR(c->ReplaceDim(value, c->Value(axis), c->Dim(sizes, i), &piece));
    }
    c->set_output(i, piece);
  }
  return absl::OkStatus();
}

REGISTER_OP("SparseOps>Split")
    .Input("value: T")
    .Input("sizes: int64")
    .Input("axis: Tidx")
    .Output("output: N * T")
    .Attr("N: int >= 1")
    .Attr("T: type")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .SetShapeFn(InferSplit)
    .Doc("Concat's gradient: cuts a tensor along an axis into pieces of the given sizes.");

TFSO_REGISTER_PIECES_KERNEL("SparseOps>Concat", "values", .HostMemory("axis"));
TFSO_REGISTER_PIECES_KERNEL("SparseOps>Split", "value", .HostMemory("sizes").HostMemory("axis"));

}  // namespace
}  // namespace tfso::ops
