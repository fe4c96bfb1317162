#include "cc/cpu/kernels.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

template <class T, class Real = RealOf<T>>
void PoolSamples(Device& device, const GlobalPoolArgs& args) {
  const SampleRuns<Real> runs(device, args);
  const int64_t batch = args.sites.shape.batch, channels = args.channels;
  device.ParallelRanges(batch + 1, kRowGrain, [&](int64_t begin, int64_t end) {
    for (; begin < end; ++begin) runs.FindStart(begin);
  });

  const int64_t grain = StreamGrain(runs.kRunRows * channels * sizeof(T));
  const int64_t tasks = CeilDiv(runs.slots, grain), room = RoundUp(channels, 32);
  Real* buffers = device.Scratch<Real>(device.Workers(tasks), room);
  device.ParallelFor(tasks, [&](int64_t task, int worker) {
    const auto read = [&](int64_t row) {
      return Read(args.dtype, args.features, row * channels, channels, buffers + worker * room);
    };
    for (int64_t slot = task * grain; slot < Min(runs.slots, (task + 1) * grain); ++slot) {
      int64_t row, end;
      if (!runs.RowsOf(slot, row, end)) continue;
      Real* __restrict result = runs.values + slot * channels;
      std::copy_n(read(row), channels, result);
      if (args.reduce == Reduce::kMax) {
        uint32_t* winners = runs.winners + slot * channels;
        std::fill_n(winners, channels, uint32_t(row));
        while (++row < end) KeepLarger(read(row), uint32_t(row), channels, result, winners);
      }
      while (++row < end) {
        const Real* value = read(row);
        for (int64_t c = 0; c < channels; ++c) result[c] += value[c];
      }
    }
  });

  const int64_t runs_in_sample = CeilDiv(runs.slots, batch);
  device.ParallelRanges(batch * channels, StreamGrain(16 * runs_in_sample),
                        [&](int64_t begin, int64_t end) {
                          for (; begin < end; ++begin)
                            runs.template Finish<T>(begin / channels, begin % channels);
                        });
}

}  // namespace

void GlobalPool(Device& device, const GlobalPoolArgs& args) {
  WithType(args.dtype, [&](auto zero) { PoolSamples<decltype(zero)>(device, args); });
}

}  // namespace tfso::cpu
