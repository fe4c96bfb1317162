#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Lovasz")
    .Input("probabilities: T")
    .Input("labels: int64")
    .Input("weights: T")
    .Output("loss: T")
    .Output("slopes: T")
    .Attr("T: {float, double}")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Scalar());
      c->set_output(1, c->input(0));
      return absl::OkStatus();
    })
    .Doc(R"(The Lovász-softmax loss, as a mean over the classes that some point has.

probabilities: [P, C].
labels: [P]. A label that is no class counts against every class.
weights: [P]. A point of weight 0 is left out.
slopes: [P, C]. The loss's gradient to `probabilities`.)");

TFSO_REGISTER_KERNEL("SparseOps>Lovasz", );

}  // namespace
}  // namespace tfso::ops
