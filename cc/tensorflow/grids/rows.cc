#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>GatherRows")
    .Input("values: T")
    .Input("rows: int64")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(SizeOfInput(c, 1, 0), SizeOfInput(c, 0, -1)));
      return absl::OkStatus();
    })
    .Doc("output[i] = values[rows[i]], or zeros for a row out of range.");

REGISTER_OP("SparseOps>ScatterRows")
    .Input("values: N * T")
    .Input("rows: N * int64")
    .Input("num_rows: int64")
    .Output("output: T")
    .Attr("N: int >= 1")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle rows;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(c->num_inputs() - 1, &rows));
      c->set_output(0, c->Matrix(rows, SizeOfInput(c, 0, -1)));
      return absl::OkStatus();
    })
    .Doc(R"(Starts from zeros, and for each source in turn adds values[i] to output[rows[i]].

rows: Each must rise strictly, and stay below num_rows.)");

TFSO_REGISTER_KERNEL("SparseOps>GatherRows", );
TFSO_REGISTER_KERNEL("SparseOps>ScatterRows", .HostMemory("num_rows"));

}  // namespace
}  // namespace tfso::ops
