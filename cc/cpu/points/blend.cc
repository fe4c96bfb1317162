#include "cc/core/points/blend.h"

#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/blend.h"

namespace tfso::cpu {
namespace {

template <class Real>
void BlendAll(Device& device, const Blend& blend, void* output) {
  const int64_t channels = blend.channels;
  const Real* features =
      Padded<Real>(device, blend.dtype, blend.features, blend.sites, channels, channels);
  const int64_t grain = StreamGrain(channels * sizeof(Real) + 16 * blend.corners);
  const int64_t tasks = CeilDiv(blend.points, grain);
  Real* buffers = device.Scratch<Real>(device.Workers(tasks) * Min(grain, blend.points), channels);
  device.ParallelFor(tasks, [&](int64_t task, int worker) {
    const int64_t first = task * grain;
    const int64_t count = Min(grain, blend.points - first);
    Real* sums =
        Destination(blend.dtype, output, first * channels, buffers + worker * grain * channels);
    BlendLoops<Real>::Get().blend(blend, features, first, count, sums);
    Write(blend.dtype, sums, count * channels, output, first * channels);
  });
}

}  // namespace

void BlendRows(Device& device, const Blend& blend, void* output) {
  WithReal(blend.dtype, [&](auto real) { BlendAll<decltype(real)>(device, blend, output); });
}

void BlendRowsWeightsGrad(Device& device, const Blend& blend, const void* grad, double* output) {
  device.ParallelRanges(blend.points * blend.corners, kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t entry = begin; entry < end; ++entry) output[entry] = blend.WeightGrad(entry, grad);
  });
}

}  // namespace tfso::cpu
