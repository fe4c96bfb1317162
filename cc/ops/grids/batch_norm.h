#pragma once

#include "cc/core/grids/batch_norm.h"
#include "cc/ops/kernel.h"

namespace tfso::ops {

// The inputs from `first` on are scale, offset, mean and variance. The op must also have inputs
// named epsilon and negative_slope.
inline Normalization ReadNormalization(OpKernelContext* context, const Tensor& features, int first,
                                       bool training) {
  RequireRank(features, "features", 2, "[sites, channels]");
  const DataType real = RealType(features.dtype());
  const auto vector = [&](int index, const char* name) {
    const Tensor& tensor = context->input(first + index);
    TFSO_REQUIRE(tensor.dtype() == real, "`", name, "` must be ", tensorflow::DataTypeString(real),
                 " for these features, but is ", tensorflow::DataTypeString(tensor.dtype()), ".");
    RequireShape(tensor, name, {features.dim_size(1)}, "the channels of `features`");
    return tensor.data();
  };
  const auto number = [&](const char* name) {
    const Tensor* tensor;
    ThrowIfError(context->input(name, &tensor));
    return Scalar<double>(*tensor, name);
  };
  const double epsilon = number("epsilon");
  TFSO_REQUIRE(epsilon >= 0, "`epsilon` must be at least 0, but is ", epsilon, ".");
  return {FeatureType(features),
          features.dim_size(0),
          features.dim_size(1),
          features.data(),
          vector(0, "scale"),
          vector(1, "offset"),
          vector(2, "mean"),
          vector(3, "variance"),
          epsilon,
          number("negative_slope"),
          training};
}

}  // namespace tfso::ops
