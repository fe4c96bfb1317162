#include "cc/ops/grids/batch_norm.h"

// What batch norm and its gradient share. Each returns a matrix and two vectors over channels.
#define TFSO_REGISTER_BATCH_NORM_OP(name) \
  REGISTER_OP(name)                       \
      .Input("features: T")               \
      .Input("scale: U")                  \
      .Input("offset: U")                 \
      .Input("mean: U")                   \
      .Input("variance: U")               \
      .Input("epsilon: float64")          \
      .Input("negative_slope: float64")   \
      .Attr("T: " TFSO_FEATURE_TYPES)     \
      .Attr("U: {float, double}")         \
      .Attr("training: bool")             \
      .SetShapeFn(InferBatchNorm)

namespace tfso::ops {
namespace {

absl::Status InferBatchNorm(InferenceContext* c) {
  ShapeHandle features;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &features));
  c->set_output(0, features);
  for (int i : {1, 2}) c->set_output(i, c->Vector(c->Dim(features, 1)));
  return absl::OkStatus();
}

TFSO_REGISTER_BATCH_NORM_OP("SparseOps>BatchNorm")
    .Output("output: T")
    .Output("used_mean: U")
    .Output("used_variance: U")
    .Doc(R"(Normalises each channel over the rows, and applies a leaky ReLU.

negative_slope: 0 for ReLU, 1 for no activation.
training: Use the mean and biased variance of the rows, if there are any, and not the given ones.)");

TFSO_REGISTER_BATCH_NORM_OP("SparseOps>BatchNormGrad")
    .Input("grad: T")
    .Output("features_grad: T")
    .Output("scale_grad: U")
    .Output("offset_grad: U")
    .Doc("BatchNorm's gradients, given the mean and variance that it used.");

REGISTER_OP("SparseOps>SumRows")
    .Input("values: T")
    .Output("sums: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle values;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &values));
      c->set_output(0, c->Vector(c->Dim(values, 1)));
      return absl::OkStatus();
    })
    .Doc("A bias's gradient. Unlike BiasAddGrad, its bits do not depend on the thread count.");

template <class Device>
class NormalizationOp : public Kernel<Device> {
 public:
  explicit NormalizationOp(OpKernelConstruction* c)
      : Kernel<Device>(c), training_(Attr<bool>(c, "training")) {}

 protected:
  Normalization Read(OpKernelContext* context) const {
    return ReadNormalization(context, context->input(0), 1, training_);
  }

 private:
  const bool training_;
};

template <class Device>
class BatchNormOp : public NormalizationOp<Device> {
  using NormalizationOp<Device>::NormalizationOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Normalization norm = this->Read(context);
    BatchNorm(device,
              {norm, device.Output(0, {norm.rows, norm.channels}, /*reusable=*/0).data(),
               device.Output(1, {norm.channels}).data(), device.Output(2, {norm.channels}).data()});
  }
};

template <class Device>
class BatchNormGradOp : public NormalizationOp<Device> {
  using NormalizationOp<Device>::NormalizationOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Normalization norm = this->Read(context);
    const Tensor& grad = context->input(7);
    RequireShape(grad, "grad", context->input(0).shape(), "`features`");
    BatchNormGrad(device, {norm, grad.data(), device.Output(0, grad.shape(), /*reusable=*/7).data(),
                           device.Output(1, {norm.channels}).data(),
                           device.Output(2, {norm.channels}).data()});
  }
};

template <class Device>
class SumRowsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& values = context->input(0);
    RequireRank(values, "values", 2, "[rows, channels]");
    SumRows(device, {FeatureType(values), values.dim_size(0), values.dim_size(1), values.data(),
                     device.Output(0, {values.dim_size(1)}).data()});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>BatchNorm", BatchNormOp,
                     .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>BatchNormGrad", BatchNormGradOp,
                     .HostMemory("epsilon").HostMemory("negative_slope"));
TFSO_REGISTER_KERNEL("SparseOps>SumRows", SumRowsOp, );

}  // namespace
}  // namespace tfso::ops
