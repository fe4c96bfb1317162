#include "cc/core/points/blend.h"

#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

constexpr int64_t kPointsAhead = 4;  // Rows follow no pattern that the hardware could predict.

template <class Real>
void BlendPoint(const Blend& blend, const Real* features, int64_t point, Real* __restrict sums) {
  const int64_t channels = blend.channels;
  const int64_t ahead = Min(kPointsAhead, blend.points - 1 - point) * blend.corners;
  std::fill_n(sums, channels, Real{0});
  for (int64_t entry = point * blend.corners; entry < (point + 1) * blend.corners; ++entry) {
    __builtin_prefetch(features +
                       (blend.Has(entry + ahead) ? blend.rows[entry + ahead] : 0) * channels);
    if (!blend.Adds(entry)) continue;
    const Real weight = Real(blend.weights[entry]);
    const Real* row = features + blend.rows[entry] * channels;
    for (int64_t c = 0; c < channels; ++c) sums[c] += weight * row[c];
  }
}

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
    for (int64_t p = 0; p < count; ++p) BlendPoint(blend, features, first + p, sums + p * channels);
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
