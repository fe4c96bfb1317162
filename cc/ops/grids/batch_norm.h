// Reading batch norm's inputs, which the convolutions that apply it share.
#pragma once

#include "cc/core/grids/batch_norm.h"
#include "cc/ops/op.h"

namespace tfso::ops {

inline std::vector<Tensor> NormVectors(const Call& call) {
  return {call.Input("scale"), call.Input("offset"), call.Input("mean"), call.Input("variance")};
}

// `vectors` are scale, offset, mean and variance. It also reads `epsilon` and `negative_slope`.
inline Normalization ReadNormalization(const Call& call, const Floats& features,
                                       const std::vector<Tensor>& vectors, bool training) {
  RequireRank(features, "features", 2, "[sites, channels]");
  const auto vector = [&](int index, const char* name) {
    Tensor tensor = vectors.at(index);
    tensor.name = name;
    RequireShape(tensor, name, {features.shape[1]}, "the channels of `features`");
    return Floats(tensor, RealDType(features.dtype)).data();
  };
  const double epsilon = Scalar(call.Input<double>("epsilon"));
  TFSO_REQUIRE(epsilon >= 0, "`epsilon` must be at least 0, but is ", epsilon, ".");
  return {features.dtype,
          features.shape[0],
          features.shape[1],
          features.data(),
          vector(0, "scale"),
          vector(1, "offset"),
          vector(2, "mean"),
          vector(3, "variance"),
          epsilon,
          Scalar(call.Input<double>("negative_slope")),
          training};
}

}  // namespace tfso::ops
