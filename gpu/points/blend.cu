#include "cc/core/points/blend.h"

#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

template <class T>
void BlendAll(Device& device, Blend blend, T* output) {
  using Real = RealOf<T>;
  const T* features = static_cast<const T*>(blend.features);
  ForEach(device, blend.points * blend.channels, [=] __device__(int64_t i) {
    const Division at(i, blend.channels);
    const int64_t first = at.quotient * blend.corners;
    Real sum = 0;
    for (int64_t entry = first; entry < first + blend.corners; ++entry) {
      if (!blend.Adds(entry)) continue;
      const T value = features[blend.rows[entry] * blend.channels + at.remainder];
      sum += Real(blend.weights[entry]) * Real(value);
    }
    output[i] = T(sum);
  });
}

}  // namespace

void BlendRows(Device& device, const Blend& blend, void* output) {
  WithType(blend.dtype,
           [&](auto zero) { BlendAll(device, blend, static_cast<decltype(zero)*>(output)); });
}

void BlendRowsWeightsGrad(Device& device, const Blend& given, const void* grad, double* output) {
  const Blend blend = given;
  ForEach(device, blend.points * blend.corners,
          [=] __device__(int64_t entry) { output[entry] = blend.WeightGrad(entry, grad); });
}

}  // namespace tfso::gpu
