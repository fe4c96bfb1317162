#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

absl::Status InferFarthestPoints(InferenceContext* c) {
  DimensionHandle count, samples = SizeOfInput(c, 0, 0);
  TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(1, &count));
  const bool is_ragged = c->num_inputs() > 2;
  if (is_ragged) TF_RETURN_IF_ERROR(c->Subtract(SizeOfInput(c, 2, 0), 1, &samples));
  if (is_ragged || c->Rank(c->input(0)) == 3) {
    c->set_output(0, c->Matrix(samples, count));
  } else {
    c->set_output(0, c->RankKnown(c->input(0)) ? c->Vector(count) : c->UnknownShape());
  }
  return absl::OkStatus();
}

REGISTER_OP("SparseOps>FarthestPoints")
    .Input("points: T")
    .Input("count: int64")
    .Input("splits: has_splits * int64")
    .Output("indices: int64")
    .Attr("T: {float, double}")
    .Attr("has_splits: int >= 0 = 0")
    .SetShapeFn(InferFarthestPoints)
    .Doc(R"(Takes a sample's first real point, and then always the one farthest from those taken.

points: [P, D] or [B, P, D]. One that is not finite is padding.
splits: [B + 1]. It makes [P, D] a ragged batch.
indices: [count] or [B, count]. They count from the sample's start, and are padded with -1.)");

TFSO_REGISTER_KERNEL("SparseOps>FarthestPoints", .HostMemory("count").HostMemory("splits"));

}  // namespace
}  // namespace tfso::ops
