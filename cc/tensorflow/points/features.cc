#include "cc/tensorflow/registration.h"

#define TFSO_REDUCE_ATTR "reduce: {'sum', 'mean', 'max', 'first', 'last', 'mode'}"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>ToPoints")
    .Input("features: T")
    .Input("site: int64")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle features, output;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &features));
      TF_RETURN_IF_ERROR(c->Concatenate(c->input(1), c->Vector(c->Dim(features, 1)), &output));
      c->set_output(0, output);
      return absl::OkStatus();
    })
    .Doc("Gives each point the features of its site, or zeros for site -1.");

REGISTER_OP("SparseOps>ReducePoints")
    .Input("values: T")
    .Input("site: int64")
    .Input("num_sites: int64")
    .Output("features: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr(TFSO_REDUCE_ATTR)
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle values;
      DimensionHandle sites;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &values));
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(2, &sites));
      c->set_output(0, c->Matrix(sites, c->Dim(values, -1)));
      return absl::OkStatus();
    })
    .Doc("Merges the values of the points on each site, in their order. Site -1 is left out.");

REGISTER_OP("SparseOps>ReducePointsGrad")
    .Input("values: T")
    .Input("site: int64")
    .Input("grad: T")
    .Output("values_grad: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .Attr(TFSO_REDUCE_ATTR)
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of ReducePoints. The first point with a maximum or a mode gets all of it.");

REGISTER_OP("SparseOps>FirstPoints")
    .Input("site: int64")
    .Input("num_sites: int64")
    .Output("first: int64")
    .Attr("max_points: int >= 1")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("Copies site, with -1 for all but the first max_points points of each site.");

TFSO_REGISTER_KERNEL("SparseOps>FirstPoints", .HostMemory("num_sites"));
TFSO_REGISTER_KERNEL("SparseOps>ToPoints", );
TFSO_REGISTER_KERNEL("SparseOps>ReducePoints", .HostMemory("num_sites"));
TFSO_REGISTER_KERNEL("SparseOps>ReducePointsGrad", );

}  // namespace
}  // namespace tfso::ops
