// Whether a kernel may use tensor cores, which multiply float32 as TF32.
#pragma once

#include "gpu/instructions.cuh"

namespace tfso::gpu {

inline bool MayUseTensorCores(const Device& device, DType dtype) {
  if (dtype == DType::kFloat32 && !device.allows_tf32()) return false;
  bool has_them = false;
  WithType(dtype,
           [&](auto zero) { has_them = HasTensorCores<decltype(zero)>(CompiledArchitecture()); });
  return has_them;
}

// As WithType, for a dtype that MayUseTensorCores has accepted.
template <class Body>
void WithMmaType(DType dtype, Body&& body) {
  WithType(dtype, [&](auto zero) {
    if constexpr (std::is_same_v<decltype(zero), double>) {
      RefuseUnknown("dtype", int(dtype));
    } else {
      body(zero);
    }
  });
}

}  // namespace tfso::gpu
