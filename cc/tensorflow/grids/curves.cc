#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>CurveCodes")
    .Input("coords: int64")
    .Input("shape: int32")
    .Output("codes: int64")
    .Attr("curves: list({'z', 'z-trans', 'hilbert', 'hilbert-trans'}) >= 1")
    .Attr("depth: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      std::vector<std::string> curves;
      TF_RETURN_IF_ERROR(c->GetAttr("curves", &curves));
      c->set_output(0, c->Matrix(curves.size(), SizeOfInput(c, 0, 0)));
      return absl::OkStatus();
    })
    .Doc(R"(Each site's place along each curve, after the places of all earlier samples.

codes: [curves, N].
depth: The bits of a position. With 0, those of the largest one.)");

REGISTER_OP("SparseOps>CurveOrder")
    .Input("codes: int64")
    .Output("order: int64")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc(R"(The rows in order of their codes. Rows with equal codes keep their order.

codes: [N], none of them negative.)");

TFSO_REGISTER_KERNEL("SparseOps>CurveCodes", .HostMemory("shape"));
TFSO_REGISTER_KERNEL("SparseOps>CurveOrder", );

}  // namespace
}  // namespace tfso::ops
