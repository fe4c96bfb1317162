#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>ToDense")
    .Input("features: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("dense: T")
    .Output("cells: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      const int64_t columns = c->Value(SizeOfInput(c, 1, 1));
      ShapeHandle dense = c->UnknownShape();
      if (columns >= 2 && columns <= 1 + kMaxDims) {
        TF_RETURN_IF_ERROR(c->Concatenate(c->UnknownShapeOfRank(columns),
                                          c->Vector(SizeOfInput(c, 0, 1)), &dense));
      }
      c->set_output(0, dense);
      c->set_output(1, c->Vector(SizeOfInput(c, 1, 0)));
      return absl::OkStatus();
    })
    .Doc(R"(Places a grid's features in zeros of shape [*shape, C].

cells: Each site's row in the output, seen as a matrix.)");

REGISTER_OP("SparseOps>FromDense")
    .Input("dense: T")
    .Input("threshold: T")
    .Input("offset: has_offset * int64")
    .Input("given_shape: has_shape * int32")
    .Output("features: T")
    .Output("coords: int64")
    .Output("cells: int64")
    .Output("shape: int32")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("has_offset: int >= 0 = 0")
    .Attr("has_shape: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      const int rank = c->Rank(c->input(0));
      const DimensionHandle rows = c->UnknownDim();
      const DimensionHandle columns = rank >= 3 ? c->MakeDim(rank - 1) : c->UnknownDim();
      c->set_output(0, c->Matrix(rows, SizeOfInput(c, 0, -1)));
      c->set_output(1, c->Matrix(rows, columns));
      c->set_output(2, c->Vector(rows));
      c->set_output(3, c->Vector(columns));
      return absl::OkStatus();
    })
    .Doc(R"(Keeps the cells with a magnitude above the threshold that, moved, lie in the shape.

offset: A scalar, or [D].
given_shape: [1 + D]. A batch size of -1 is the input's. By default it is the input's shape, or
  with an offset unbounded.
cells: Each site's row in the input, seen as a matrix.)");

TFSO_REGISTER_KERNEL("SparseOps>ToDense", .HostMemory("shape"));
TFSO_REGISTER_KERNEL(
    "SparseOps>FromDense",
    .HostMemory("threshold").HostMemory("offset").HostMemory("given_shape").HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
