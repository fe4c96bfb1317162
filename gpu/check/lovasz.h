// The Lovász loss as a Python function. This is part of module.cc.
#pragma once

#include "cc/core/arrays/lovasz.h"
#include "gpu/check/grid.h"

namespace tfso::gpu {

// Returns the loss and its slopes.
inline Arrays LovaszLoss(const Array& probabilities, const Array& labels, const Array& weights) {
  CheckDevice device;
  const Arrays results{Array({1}, weights.dtype), probabilities.Like()};
  Lovasz(device, {weights.dtype == "float64" ? DType::kFloat64 : DType::kFloat32,
                  probabilities.shape[0], probabilities.shape[1], probabilities.data(),
                  labels.data<int64_t>(), weights.data(), results[0].data(), results[1].data()});
  return results;
}

}  // namespace tfso::gpu
