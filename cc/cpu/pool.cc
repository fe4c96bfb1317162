// A thread owns output rows, and merges each one's inputs in tap order.
#include "cc/cpu/kernels.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

// The input rows of one output row.
struct Members {
  const uint32_t* rows;
  int64_t count;
};

// Reads rows of `values` through a table.
template <class Real>
class WindowReader {
 public:
  // One worker's view. It has room for converting a row, and for the row that it builds.
  struct Row {
    const WindowReader& reader;
    int64_t index;
    Members members;
    Real* buffers;

    const Real* Input(int64_t member) const {
      return Read(reader.dtype_, reader.values_, members.rows[member] * reader.channels_,
                  reader.channels_, buffers);
    }
    Real* spare() const { return buffers + reader.channels_; }
    template <class Fill>
    void Output(void* tensor, Fill&& fill) const {
      Real* result = Destination(reader.dtype_, tensor, index * reader.channels_, spare());
      fill(result);
      Write(reader.dtype_, result, reader.channels_, tensor, index * reader.channels_);
    }
  };

  WindowReader(const Windows& windows, const Table& table, const void* values)
      : dtype_(windows.dtype), channels_(windows.channels), table_(table), values_(values) {}

  template <class Body>
  void ForRows(Device& device, Body body) const {
    const Table table = table_;
    const int64_t block = Min(kMaxTaps / table.taps, kMostRows), bytes = channels_ * SizeOf(dtype_);
    const int64_t grain = RoundUp(StreamGrain(2 * bytes + 8 * table.taps), block);
    const int64_t tasks = CeilDiv(table.outputs, grain), room = RoundUp(2 * channels_, 32);
    Real* buffers = device.Scratch<Real>(device.Workers(tasks), room);
    device.ParallelFor(tasks, [&](int64_t task, int worker) {
      const int64_t end = Min(table.outputs, (task + 1) * grain);
      for (int64_t first = task * grain; first < end; first += block) {
        // Listing a block's members takes no branch, and shows what to prefetch.
        uint32_t members[kMaxTaps + 1];
        int starts[kMostRows + 1], total = 0;
        const int64_t rows = Min(block, end - first);
        for (int64_t r = 0; r < rows; ++r) {
          starts[r] = total;
          for (int64_t tap = 0; tap < table.taps; ++tap) {
            members[total] = table.entries[tap * table.outputs + first + r];
            total += members[total] < table.inputs;
          }
        }
        starts[rows] = total;
        for (int64_t r = 0, fetched = 0; r < rows; ++r) {
          for (; fetched < Min(total, starts[r + 1] + kMembersAhead); ++fetched)
            Prefetch(static_cast<const char*>(values_) + members[fetched] * bytes, bytes);
          body(Row{*this,
                   first + r,
                   {members + starts[r], starts[r + 1] - starts[r]},
                   buffers + worker * room});
        }
      }
    });
  }

 private:
  static constexpr int64_t kMostRows = 512, kMembersAhead = 8;

  const DType dtype_;
  const int64_t channels_;
  const Table table_;
  const void* const values_;
};

// For each output value, the input row of the first maximum, or kAbsent.
template <class Real>
const uint32_t* FindWinners(Device& device, const Windows& windows, const void* values) {
  const int64_t channels = windows.channels;
  uint32_t* winners = device.Scratch<uint32_t>(windows.table.outputs, channels);
  WindowReader<Real>(windows, windows.table, values).ForRows(device, [=](const auto& row) {
    uint32_t* winner = winners + row.index * channels;
    std::fill_n(winner, channels, row.members.count ? row.members.rows[0] : kAbsent);
    if (row.members.count < 2) return;
    std::copy_n(row.Input(0), channels, row.spare());
    for (int64_t m = 1; m < row.members.count; ++m)
      KeepLarger(row.Input(m), row.members.rows[m], channels, row.spare(), winner);
  });
  return winners;
}

template <class T>
void TakeWinners(Device& device, const PoolArgs& args) {
  const int64_t channels = args.windows.channels;
  const uint32_t* winners = FindWinners<RealOf<T>>(device, args.windows, args.ranked_by);
  const T* features = static_cast<const T*>(args.features);
  device.ParallelRanges(
      args.windows.table.outputs * channels, StreamGrain(16), [=](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          static_cast<T*>(args.output)[i] =
              winners[i] == kAbsent ? T{} : features[winners[i] * channels + i % channels];
        }
      });
}

template <class Real>
void Merge(Device& device, const PoolArgs& args) {
  const Windows windows = args.windows;
  const int64_t channels = windows.channels;
  WindowReader<Real>(windows, windows.table, args.features).ForRows(device, [=](const auto& row) {
    row.Output(args.output, [&](Real* __restrict result) {
      if (row.members.count == 0) return void(std::fill_n(result, channels, Real{0}));
      std::copy_n(row.Input(0), channels, result);
      for (int64_t m = 1; m < row.members.count; ++m) {
        const Real* value = row.Input(m);
        if (windows.pooling == Pooling::kMax) {
          for (int64_t c = 0; c < channels; ++c)
            result[c] = Exceeds(value[c], result[c]) ? value[c] : result[c];
        } else {
          for (int64_t c = 0; c < channels; ++c) result[c] += value[c];
        }
      }
      const Real divisor = windows.Divisor(row.members.count);
      if (divisor == 1) return;
      for (int64_t c = 0; c < channels; ++c) result[c] /= divisor;
    });
  });
}

template <class Real>
const Real* Divisors(Device& device, const Windows& windows) {
  const Table table = windows.table;
  Real* divisors = device.Scratch<Real>(table.outputs);
  device.ParallelRanges(table.outputs, kRowGrain, [=](int64_t begin, int64_t end) {
    uint32_t active[kRowGrain] = {};
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      const uint32_t* entries = table.entries + tap * table.outputs + begin;
      for (int64_t i = 0; i < end - begin; ++i) active[i] += entries[i] < uint32_t(table.inputs);
    }
    for (int64_t i = begin; i < end; ++i) divisors[i] = windows.Divisor(active[i - begin]);
  });
  return divisors;
}

template <class Real>
void Distribute(Device& device, const PoolGradArgs& args) {
  const Windows& windows = args.windows;
  const int64_t channels = windows.channels;
  const bool selects = windows.pooling == Pooling::kMax;
  const uint32_t* winners = selects ? FindWinners<Real>(device, windows, args.features) : nullptr;
  const Real* divisors = selects ? nullptr : Divisors<Real>(device, windows);
  WindowReader<Real>(windows, args.reversed(), args.grad).ForRows(device, [=](const auto& row) {
    row.Output(args.output, [&](Real* __restrict sum) {
      std::fill_n(sum, channels, Real{0});
      for (int64_t m = 0; m < row.members.count; ++m) {
        const Real* grad = row.Input(m);
        if (selects) {
          const uint32_t* winner = winners + row.members.rows[m] * channels;
          for (int64_t c = 0; c < channels; ++c) {
            const Real share = grad[c];
            sum[c] += winner[c] == uint32_t(row.index) ? share : 0;
          }
        } else {
          const Real divisor = divisors[row.members.rows[m]];
          for (int64_t c = 0; c < channels; ++c) sum[c] += grad[c] / divisor;
        }
      }
    });
  });
}

}  // namespace

void Pool(Device& device, const PoolArgs& args) {
  if (args.ranked_by) {
    WithType(args.windows.dtype, [&](auto zero) { TakeWinners<decltype(zero)>(device, args); });
  } else {
    WithReal(args.windows.dtype, [&](auto real) { Merge<decltype(real)>(device, args); });
  }
}

void PoolGrad(Device& device, const PoolGradArgs& args) {
  WithReal(args.windows.dtype, [&](auto real) { Distribute<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
