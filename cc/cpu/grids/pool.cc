// A thread owns output rows, and merges each one's inputs in tap order.
#include <atomic>

#include "cc/core/grids/pool.h"
#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/pool.h"
#include "cc/cpu/simd/rows.h"

namespace tfso::cpu {
namespace {

constexpr int64_t kMostBlockRows = 512;

template <class Real>
const Real* AsReal(Device& device, const Windows& windows, const void* tensor, int64_t rows) {
  return Padded<Real>(device, windows.dtype, tensor, rows, windows.channels, windows.channels);
}

// Calls `fill(members, first row, result)` for blocks of the table's output rows. What it writes to
// `result` ends up in those rows of `output`. Without an `output`, `result` is null.
template <class Real, class Fill>
void ForBlocks(Device& device, const Windows& windows, Table table, void* output, Fill fill) {
  const int64_t channels = windows.channels;
  const int64_t grain = StreamGrain(8 * (channels + table.taps));
  const int64_t block = Min(Min(kMaxTaps / table.taps, kMostBlockRows), grain);
  const int64_t task_rows = RoundUp(grain, block);
  const int64_t tasks = CeilDiv(table.outputs, task_rows);
  Real* buffers = device.Scratch<Real>(device.Workers(tasks) * block, channels);
  device.ParallelFor(tasks, [&](int64_t task, int worker) {
    const int64_t end = Min(table.outputs, (task + 1) * task_rows);
    for (int64_t first = task * task_rows; first < end; first += block) {
      uint32_t members[kMaxTaps + kMemberLookahead];
      int32_t starts[kMostBlockRows + 1] = {0};
      const int64_t rows = Min(block, end - first);
      const int64_t taps = table.taps;
      const int64_t pitch = table.outputs;
      const uint32_t* entries = table.entries + first;
      const uint32_t inputs = table.inputs;
      int64_t total = 0;
      for (int64_t r = 0; r < rows; ++r) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          // An absent entry is written too, and then overwritten. That avoids an unpredictable
          // branch.
          const uint32_t entry = entries[tap * pitch + r];
          members[total] = entry;
          total += entry < inputs;
        }
        starts[r + 1] = total;
      }
      std::fill_n(members + total, kMemberLookahead, 0);
      Real* result = output ? Destination(windows.dtype, output, first * channels,
                                          buffers + worker * block * channels)
                            : nullptr;
      fill(Members{members, starts, rows}, first, result);
      if (output) Write(windows.dtype, result, rows * channels, output, first * channels);
    }
  });
}

// For each output value, the input row of the first maximum, or kAbsent.
template <class Real>
const uint32_t* FindWinners(Device& device, const Windows& windows, const void* ranked_by) {
  const Real* values = AsReal<Real>(device, windows, ranked_by, windows.table.inputs);
  uint32_t* winners = device.Scratch<uint32_t>(windows.table.outputs, windows.channels);
  ForBlocks<Real>(device, windows, windows.table, nullptr, [&](Members members, int64_t at, Real*) {
    PoolLoops<Real>::Get().rank(members, values, windows.channels, nullptr,
                                winners + at * windows.channels);
  });
  return winners;
}

template <class T>
void TakeWinners(Device& device, const PoolArgs& args) {
  const int64_t channels = args.windows.channels;
  const int64_t size = args.windows.table.outputs * channels;
  const uint32_t* winners = FindWinners<RealOf<T>>(device, args.windows, args.ranked_by);
  const T* features = static_cast<const T*>(args.features);
  T* output = static_cast<T*>(args.output);
  device.ParallelRanges(size, StreamGrain(16), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      output[i] = winners[i] == kAbsent ? T{} : features[winners[i] * channels + i % channels];
    }
  });
}

template <class Real>
void Merge(Device& device, const PoolArgs& args) {
  const Windows& windows = args.windows;
  const Real* features = AsReal<Real>(device, windows, args.features, windows.table.inputs);
  ForBlocks<Real>(device, windows, windows.table, args.output,
                  [&](Members members, int64_t, Real* result) {
                    PoolLoops<Real>::Get().merge(members, features, windows, result);
                  });
}

template <class Real>
const Real* Divisors(Device& device, const Windows& windows) {
  Real* divisors = device.Scratch<Real>(windows.table.outputs);
  ForBlocks<Real>(device, windows, windows.table, nullptr, [&](Members members, int64_t at, Real*) {
    for (int64_t r = 0; r < members.outputs; ++r) {
      divisors[at + r] = windows.Divisor(members.starts[r + 1] - members.starts[r]);
    }
  });
  return divisors;
}

template <class Real>
void Distribute(Device& device, const PoolGradArgs& args) {
  const Windows& windows = args.windows;
  const Shares<Real> shares =
      windows.pooling == Pooling::kMax
          ? Shares<Real>{FindWinners<Real>(device, windows, args.features), nullptr}
          : Shares<Real>{nullptr, Divisors<Real>(device, windows)};
  const Real* grad = AsReal<Real>(device, windows, args.grad, windows.table.outputs);
  ForBlocks<Real>(device, windows, args.reversed(), args.output,
                  [&](Members members, int64_t first, Real* result) {
                    PoolLoops<Real>::Get().share(members, grad, windows.channels, shares, first,
                                                 result);
                  });
}

// A sum over windows that do not overlap, as in most unpooling, only copies rows. Gives up, with
// the output unfinished, at the first output that has several inputs.
bool CopySoleInputs(Device& device, const PoolArgs& args) {
  constexpr int64_t kMostRows = 2048;
  const Windows& windows = args.windows;
  const Table& table = windows.table;
  const int64_t bytes = windows.channels * SizeOf(windows.dtype);
  const bool bypass_cache =
      ShouldBypassCache((table.outputs + Min(table.inputs, table.outputs)) * bytes);
  std::atomic<bool> sole{true};
  device.ParallelRanges(
      table.outputs, Min(kMostRows, StreamGrain(bytes)), [&](int64_t first, int64_t end) {
        int64_t rows[kMostRows];
        if (!sole || !PoolLoops<float>::Get().find_sole_inputs(table, first, end - first, rows)) {
          sole = false;
          return;
        }
        RowLoops::Get().gather(
            {static_cast<const char*>(args.features), table.inputs,
             static_cast<char*>(args.output) + first * bytes, bytes, bypass_cache},
            rows, 1, end - first);
      });
  return sole;
}

}  // namespace

void Pool(Device& device, const PoolArgs& args) {
  const Windows& windows = args.windows;
  if (args.ranked_by) {
    return WithType(windows.dtype, [&](auto zero) { TakeWinners<decltype(zero)>(device, args); });
  }
  if (windows.pooling == Pooling::kSum && CopySoleInputs(device, args)) return;
  WithReal(windows.dtype, [&](auto real) { Merge<decltype(real)>(device, args); });
}

void PoolGrad(Device& device, const PoolGradArgs& args) {
  WithReal(args.windows.dtype, [&](auto real) { Distribute<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
