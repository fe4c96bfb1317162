#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>GlobalPool")
    .Input("features: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("output: T")
    .Output("counts: int64")
    .Output("winners: int64")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr("reduce: {'sum', 'mean', 'max'}")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(c->UnknownDim(), SizeOfInput(c, 0, 1)));
      c->set_output(1, c->Vector(c->UnknownDim()));
      c->set_output(2, c->UnknownShapeOfRank(2));
      return absl::OkStatus();
    })
    .Doc(R"(Merges the rows of each sample. An empty sample gives zeros.

counts: The sites of each sample.
winners: For 'max', the row of each output's first maximum, or -1. Otherwise empty.)");

REGISTER_OP("SparseOps>Broadcast")
    .Input("values: T")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("features: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(SizeOfInput(c, 1, 0), SizeOfInput(c, 0, 1)));
      return absl::OkStatus();
    })
    .Doc("Gives each site the values of its sample.");

TFSO_REGISTER_KERNEL("SparseOps>GlobalPool", .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>Broadcast", .HostMemory("shape"));

}  // namespace
}  // namespace tfso::ops
