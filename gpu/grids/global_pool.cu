#include "cc/core/grids/global_pool.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

template <class T, class Real = RealOf<T>>
void PoolSamples(Device& device, const GlobalPoolArgs& args) {
  const SampleRuns<Real> runs(device, args);
  const int64_t batch = args.sites.shape.batch;
  const int64_t channels = args.channels;
  const bool selects = args.reduce == Reduce::kMax;
  const T* features = static_cast<const T*>(args.features);
  ForEach(device, batch + 1, [=] __device__(int64_t sample) { runs.FindStart(sample); });
  ForEach(device, runs.slots * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    int64_t begin, end;
    if (!runs.RowsOf(at.quotient, begin, end)) return;
    Real result(features[begin * channels + at.remainder]);
    int64_t winner = begin;
    for (int64_t row = begin + 1; row < end; ++row) {
      const Real value(features[row * channels + at.remainder]);
      if (!selects) {
        result += value;
      } else if (Exceeds(value, result)) {
        result = value;
        winner = row;
      }
    }
    runs.values[i] = result;
    if (selects) runs.winners[i] = uint32_t(winner);
  });
  ForEach(device, batch * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    runs.template Finish<T>(at.quotient, at.remainder);
  });
}

}  // namespace

void GlobalPool(Device& device, const GlobalPoolArgs& args) {
  WithType(args.dtype, [&](auto zero) { PoolSamples<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
