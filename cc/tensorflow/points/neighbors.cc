#include "cc/tensorflow/registration.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>NearestNeighbors")
    .Input("points: T")
    .Input("queries: T")
    .Input("radius: float64")
    .Input("point_splits: has_point_splits * int64")
    .Input("query_splits: has_query_splits * int64")
    .Output("indices: int64")
    .Output("distances: T")
    .Attr("T: {float, double}")
    .Attr("k: int >= 1")
    .Attr("has_point_splits: int >= 0 = 0")
    .Attr("has_query_splits: int >= 0 = 0")
    .SetShapeFn([](InferenceContext* c) {
      int64_t k;
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->GetAttr("k", &k));
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(1), 1, &shape));
      TF_RETURN_IF_ERROR(c->ReplaceDim(shape, -1, c->MakeDim(k), &shape));
      for (int i : {0, 1}) c->set_output(i, shape);
      return absl::OkStatus();
    })
    .Doc(R"(Each query's k nearest points in its sample, nearest first. The lower index wins a tie.

points: [P, D] or [B, P, D]. One that is not finite is padding.
queries: Likewise.
radius: Points beyond it do not count. It may be infinite.
point_splits: [B + 1]. It makes [P, D] a ragged batch.
indices: They count from the sample's start. A missing neighbour has -1 and an infinite distance.)");

TFSO_REGISTER_KERNEL("SparseOps>NearestNeighbors",
                     .HostMemory("radius").HostMemory("point_splits").HostMemory("query_splits"));

}  // namespace
}  // namespace tfso::ops
