#include "cc/core/grids/global_pool.h"
#include "gpu/groups.cuh"

namespace tfso::gpu {
namespace {

// A source for MergeGroups: the slots of each sample's runs.
template <class Real>
struct RunsBySample {
  SampleRuns<Real> runs;

  __device__ Members MembersOf(int64_t sample) const {
    return {runs.FirstSlot(sample), runs.FirstSlot(sample) + runs.RunCount(sample)};
  }
  __device__ Real Value(int64_t slot, int64_t channel) const {
    return runs.values[slot * runs.args.channels + channel];
  }
};

template <class T, class Real>
void MergeRuns(Device& device, SampleRuns<Real> runs) {
  const int64_t batch = runs.args.sites.shape.batch;
  const int64_t channels = runs.args.channels;
  const RunsBySample<Real> source{runs};
  if (runs.args.reduce == Reduce::kMax) {
    MergeGroups<Ranking<Real>>(
        device, batch, runs.slots, channels, source,
        [=] __device__(int64_t sample, int64_t channel, int64_t count, Maximum<Real> maximum) {
          const int64_t winner =
              count == 0 ? -1 : int64_t{runs.winners[maximum.member * channels + channel]};
          runs.template Write<T>(sample, channel, maximum.value, winner);
        });
  } else {
    MergeGroups<Summing<double>>(
        device, batch, runs.slots, channels, source,
        [=] __device__(int64_t sample, int64_t channel, int64_t, double sum) {
          runs.template Write<T>(sample, channel, sum, -1);
        });
  }
}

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
  MergeRuns<T>(device, runs);
}

}  // namespace

void GlobalPool(Device& device, const GlobalPoolArgs& args) {
  WithType(args.dtype, [&](auto zero) { PoolSamples<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
