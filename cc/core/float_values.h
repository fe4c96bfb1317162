// Tensors of any floating-point type, for kernels that compute in float64 whatever they are given.
// The type is chosen at each access, which is cheap beside their arithmetic, and they are compiled
// only once.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"

namespace tfso {

struct FloatValues {
  DType dtype;
  const void* data;

  TFSO_SHARED double operator[](int64_t index) const {
    switch (dtype) {
      case DType::kFloat16:
        return float(static_cast<const Float16*>(data)[index]);
      case DType::kBFloat16:
        return float(static_cast<const BFloat16*>(data)[index]);
      case DType::kFloat32:
        return static_cast<const float*>(data)[index];
      case DType::kFloat64:
        return static_cast<const double*>(data)[index];
    }
    RefuseUnknown("dtype", int(dtype));
  }
};

struct FloatOutput {
  DType dtype;
  void* data;

  TFSO_SHARED void Set(int64_t index, double value) const {
    switch (dtype) {
      case DType::kFloat16:
        static_cast<Float16*>(data)[index] = Float16(float(value));
        return;
      case DType::kBFloat16:
        static_cast<BFloat16*>(data)[index] = BFloat16(float(value));
        return;
      case DType::kFloat32:
        static_cast<float*>(data)[index] = float(value);
        return;
      case DType::kFloat64:
        static_cast<double*>(data)[index] = value;
        return;
    }
    RefuseUnknown("dtype", int(dtype));
  }
};

}  // namespace tfso
