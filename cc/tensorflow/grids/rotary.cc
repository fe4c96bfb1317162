#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Rotary")
    .Input("qkv: T")
    .Input("positions: int64")
    .Input("frequencies: float64")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc(R"(Turns pairs of channels of the queries and keys, by positions times frequencies.

qkv: [N, 3 * C], whose channels split as [3, heads, D, 2, F]. The axis of size 2 makes the pairs.
positions: [N, D].
frequencies: [F], in radians a cell. Negated, they give the gradient.)");

TFSO_REGISTER_KERNEL("SparseOps>Rotary", );

}  // namespace
}  // namespace tfso::ops
