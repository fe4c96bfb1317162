#include "cc/core/grids/global_pool.h"
#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/pool.h"

namespace tfso::cpu {
namespace {

template <class T, class Real = RealOf<T>>
void PoolSamples(Device& device, const GlobalPoolArgs& args) {
  const SampleRuns<Real> runs(device, args);
  const int64_t batch = args.sites.shape.batch;
  const int64_t channels = args.channels;
  device.ParallelRanges(batch + 1, kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t sample = begin; sample < end; ++sample) runs.FindStart(sample);
  });

  const Real* features =
      Padded<Real>(device, args.dtype, args.features, args.sites.count, channels, channels);
  const int64_t grain = StreamGrain(runs.kRunRows * channels * sizeof(T));
  device.ParallelRanges(runs.slots, grain, [&](int64_t first_slot, int64_t end_slot) {
    for (int64_t slot = first_slot; slot < end_slot; ++slot) {
      int64_t begin, end;
      if (!runs.RowsOf(slot, begin, end)) continue;
      // A run is pooled as one window, whose members are its rows.
      uint32_t rows[runs.kRunRows + kMemberLookahead];
      for (int64_t i = 0; i < end - begin + kMemberLookahead; ++i) {
        rows[i] = Min(begin + i, args.sites.count - 1);
      }
      const int32_t starts[] = {0, int32_t(end - begin)};
      Real* result = runs.values + slot * channels;
      if (args.reduce == Reduce::kMax) {
        PoolLoops<Real>::Get().rank({rows, starts, 1}, features, channels, result,
                                    runs.winners + slot * channels);
      } else {
        PoolLoops<Real>::Get().merge({rows, starts, 1}, features, {{}, Pooling::kSum, {}, channels},
                                     result);
      }
    }
  });

  const int64_t runs_in_sample = CeilDiv(runs.slots, batch);
  device.ParallelRanges(batch * channels, StreamGrain(16 * runs_in_sample),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i) {
                            runs.template Finish<T>(i / channels, i % channels);
                          }
                        });
}

}  // namespace

void GlobalPool(Device& device, const GlobalPoolArgs& args) {
  WithType(args.dtype, [&](auto zero) { PoolSamples<decltype(zero)>(device, args); });
}

}  // namespace tfso::cpu
