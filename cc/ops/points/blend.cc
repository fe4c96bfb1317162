#include "cc/core/points/blend.h"

#include "cc/core/points/features.h"
#include "cc/ops/grids/grid.h"

// What the blend and its two gradients share.
#define TFSO_REGISTER_BLEND_OP(name) \
  REGISTER_OP(name)                  \
      .Input("features: T")          \
      .Input("rows: int64")          \
      .Input("weights: float64")     \
      .Attr("T: " TFSO_FEATURE_TYPES)

namespace tfso::ops {
namespace {

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRows")
    .Output("output: T")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(1), 1, &shape));
      TF_RETURN_IF_ERROR(c->ReplaceDim(shape, -1, SizeOfInput(c, 0, 1), &shape));
      c->set_output(0, shape);
      return absl::OkStatus();
    })
    .Doc(R"(output[p] = the sum over k of weights[p][k] * features[rows[p][k]].

rows: [..., K], with -1 for an absent row.)");

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRowsFeaturesGrad")
    .Input("grad: T")
    .Output("features_grad: T")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("BlendRows's gradient to its features, of which only the shape is read.");

TFSO_REGISTER_BLEND_OP("SparseOps>BlendRowsWeightsGrad")
    .Input("grad: T")
    .Output("weights_grad: float64")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(2));
      return absl::OkStatus();
    })
    .Doc("BlendRows's gradient to its weights, of which only the shape is read.");

Blend ReadBlend(OpKernelContext* context) {
  const Tensor& features = context->input(0);
  const Tensor& rows = context->input(1);
  RequireRank(features, "features", 2, "[sites, channels]");
  RequireSiteCount(features.dim_size(0));
  const int64_t corners = rows.dims() > 0 ? rows.dim_size(rows.dims() - 1) : 0;
  TFSO_REQUIRE(corners > 0, "`rows` must have shape [..., corners] with at least one, but has ",
               ShapeOf(rows), ".");
  RequireShape(context->input(2), "weights", rows.shape(), "`rows`");
  return {FeatureType(features), rows.NumElements() / corners,   corners,
          features.dim_size(0),  features.dim_size(1),           features.data(),
          Data<int64_t>(rows),   Data<double>(context->input(2))};
}

TensorShape BlendedShape(OpKernelContext* context, const Blend& blend) {
  TensorShape shape = context->input(1).shape();
  shape.RemoveLastDims(1);
  ThrowIfError(shape.AddDimWithStatus(blend.channels));
  return shape;
}

const void* ReadBlendGrad(OpKernelContext* context, const Blend& blend) {
  RequireShape(context->input(3), "grad", BlendedShape(context, blend), "`rows` and `features`");
  return context->input(3).data();
}

template <class Device>
class BlendRowsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Blend blend = ReadBlend(context);
    const Tensor& output = device.Output(0, BlendedShape(context, blend));
    if (output.NumElements() > 0) BlendRows(device, blend, output.data());
  }
};

template <class Device>
class BlendRowsFeaturesGradOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Blend blend = ReadBlend(context);
    const void* grad = ReadBlendGrad(context, blend);
    const Tensor& output = device.Output(0, context->input(0).shape());
    if (output.NumElements() == 0) return;
    const PointMap map{blend.dtype, blend.points * blend.corners, blend.sites, blend.channels,
                       blend.rows};
    WeightedSums(device, {map, blend.corners, blend.weights, grad, output.data()});
  }
};

template <class Device>
class BlendRowsWeightsGradOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Blend blend = ReadBlend(context);
    const void* grad = ReadBlendGrad(context, blend);
    BlendRowsWeightsGrad(device, blend, grad,
                         Data<double>(device.Output(0, context->input(2).shape())));
  }
};

TFSO_REGISTER_KERNEL("SparseOps>BlendRows", BlendRowsOp, );
TFSO_REGISTER_KERNEL("SparseOps>BlendRowsFeaturesGrad", BlendRowsFeaturesGradOp, );
TFSO_REGISTER_KERNEL("SparseOps>BlendRowsWeightsGrad", BlendRowsWeightsGradOp, );

}  // namespace
}  // namespace tfso::ops
