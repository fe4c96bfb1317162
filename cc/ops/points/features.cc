#include "cc/core/points/features.h"
#include "cc/ops/grids/rows.h"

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

void RequireNumSites(int64_t sites) {
  TFSO_REQUIRE(sites >= 0, "`num_sites` must be at least 0, but is ", sites, ".");
  RequireSiteCount(sites);
}

TensorShape PointShape(const Tensor& site, int64_t channels) {
  TFSO_REQUIRE(site.dims() < TensorShape::MaxDimensions(),
               "`site` has too many axes: ", site.dims(), ".");
  TensorShape shape = site.shape();
  ThrowIfError(shape.AddDimWithStatus(channels));
  return shape;
}

template <class Device>
class ToPointsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& features = context->input(0);
    const Tensor& site = context->input(1);
    RequireRank(features, "features", 2, "[sites, channels]");
    const PointMap map{FeatureType(features), site.NumElements(), features.dim_size(0),
                       features.dim_size(1), Data<int64_t>(site)};
    CheckPointSites(device, map);
    GatherOutput(device, features, map.site, 1, PointShape(site, map.channels));
  }
};

template <class Device>
class ReductionOp : public Kernel<Device> {
 public:
  explicit ReductionOp(OpKernelConstruction* c)
      : Kernel<Device>(c), reduce_(ChoiceAttr(c, "reduce", ReduceNamed)) {}

 protected:
  static PointMap ReadMap(OpKernelContext* context, int64_t sites) {
    const Tensor& values = context->input(0);
    const Tensor& site = context->input(1);
    const int64_t channels = values.dims() ? values.dim_size(values.dims() - 1) : 1;
    TFSO_REQUIRE(values.shape() == PointShape(site, channels),
                 "`features` must have a row of channels for each of the ", ShapeOf(site),
                 " points, but has shape ", ShapeOf(values), ".");
    RequireNumSites(sites);
    return {FeatureType(values), site.NumElements(), sites, channels, Data<int64_t>(site)};
  }

  const Reduce reduce_;
};

template <class Device>
class ReducePointsOp : public ReductionOp<Device> {
  using ReductionOp<Device>::ReductionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const PointMap map = this->ReadMap(context, Scalar<int64_t>(context->input(2), "num_sites"));
    const Tensor& output = device.Output(0, MakeShape({map.sites, map.channels}));
    if (output.NumElements() > 0) {
      ReducePoints(device, {map, this->reduce_, context->input(0).data(), output.data()});
    }
  }
};

template <class Device>
class ReducePointsGradOp : public ReductionOp<Device> {
  using ReductionOp<Device>::ReductionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& values = context->input(0);
    const Tensor& grad = context->input(2);
    RequireRank(grad, "grad", 2, "[sites, channels]");
    const PointMap map = this->ReadMap(context, grad.dim_size(0));
    RequireShape(grad, "grad", MakeShape({map.sites, map.channels}), "the channels of `features`");
    const Tensor& output = device.Output(0, values.shape());
    if (output.NumElements() > 0) {
      ReducePointsGrad(device, {map, this->reduce_, values.data(), grad.data(), output.data()});
    }
  }
};

template <class Device>
class FirstPointsOp : public Kernel<Device> {
 public:
  explicit FirstPointsOp(OpKernelConstruction* c)
      : Kernel<Device>(c), max_points_(Attr<int64_t>(c, "max_points")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& site = context->input(0);
    const int64_t sites = Scalar<int64_t>(context->input(1), "num_sites");
    RequireNumSites(sites);
    const PointMap map{DType::kFloat32, site.NumElements(), sites, 0, Data<int64_t>(site)};
    FirstPoints(device, map, max_points_, Data<int64_t>(device.Output(0, site.shape())));
  }

  const int64_t max_points_;
};

TFSO_REGISTER_KERNEL("SparseOps>FirstPoints", FirstPointsOp, .HostMemory("num_sites"));
TFSO_REGISTER_KERNEL("SparseOps>ToPoints", ToPointsOp, );
TFSO_REGISTER_KERNEL("SparseOps>ReducePoints", ReducePointsOp, .HostMemory("num_sites"));
TFSO_REGISTER_KERNEL("SparseOps>ReducePointsGrad", ReducePointsGradOp, );

}  // namespace
}  // namespace tfso::ops
