// Merging all rows of each sample. A sample is cut into runs from its own first row, and the runs
// are merged in a fixed order, so its result depends on neither the threads nor the rest of the
// batch.
//
// With features 1, 5 in sample 0, none in sample 1 and 2 in sample 2, kMax gives output 5, 0, 2,
// counts 2, 0, 1 and winners 1, -1, 2.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/grids/grid.h"
#include "cc/core/kernel.h"
#include "cc/core/reduce.h"

namespace tfso {

struct GlobalPoolArgs {
  DType dtype;
  Reduce reduce;  // kSum, kMean or kMax.
  Sites sites;
  int64_t channels;
  const void* features;
  void* output;      // [batch, channels]; zero for an empty sample.
  int64_t* counts;   // [batch]
  int64_t* winners;  // For kMax, [batch, channels]: the row of the first maximum, or -1.
};

// Needs at least one output value.
TFSO_KERNEL(void GlobalPool(Device& device, const GlobalPoolArgs& args));

// The partial results of runs of kRunRows rows. Each run has a slot for its result. A sample's
// first slot follows from its first row alone, which leaves a few slots between samples unused.
template <class Real>
struct SampleRuns {
  static constexpr int64_t kRunRows = 128;

  GlobalPoolArgs args;
  int64_t slots;
  int64_t* starts;    // [batch + 1]: each sample's first row.
  Real* values;       // [slots, channels]
  uint32_t* winners;  // The same, for kMax.

  template <class Device>
  SampleRuns(Device& device, const GlobalPoolArgs& given)
      : args(given),
        slots(args.sites.count / kRunRows + args.sites.shape.batch),
        starts(device.template Scratch<int64_t>(args.sites.shape.batch + 1)),
        values(device.template Scratch<Real>(slots, args.channels)),
        winners(device.template Scratch<uint32_t>(args.reduce == Reduce::kMax ? slots : 0,
                                                  args.channels)) {
    if (Selects(args.reduce) && args.reduce != Reduce::kMax) {
      RefuseUnknown("reduce", int(args.reduce));
    }
  }

  // The rows may be unsorted, since nothing has checked them here. Even so, a binary search gives
  // starts that never fall from one sample to the next, so no run can leave the features.
  TFSO_SHARED void FindStart(int64_t sample) const {
    starts[sample] = PartitionPoint(args.sites.count,
                                    [&](int64_t row) { return args.sites.Row(row)[0] < sample; });
  }

  TFSO_SHARED int64_t FirstSlot(int64_t sample) const { return starts[sample] / kRunRows + sample; }

  // Sets the range of rows that a slot is for. Returns false for an unused slot.
  TFSO_SHARED bool RowsOf(int64_t slot, int64_t& begin, int64_t& end) const {
    const int64_t sample =
        PartitionPoint(args.sites.shape.batch, [&](int64_t b) { return FirstSlot(b) <= slot; }) - 1;
    if (sample < 0) return false;
    begin = starts[sample] + (slot - FirstSlot(sample)) * kRunRows;
    end = Min(begin + kRunRows, starts[sample + 1]);
    return begin < end;
  }

  TFSO_SHARED int64_t RowCount(int64_t sample) const { return starts[sample + 1] - starts[sample]; }
  TFSO_SHARED int64_t RunCount(int64_t sample) const { return CeilDiv(RowCount(sample), kRunRows); }

  // Merges a sample's runs, in float64, and writes one channel of its outputs.
  template <class T>
  TFSO_SHARED void Finish(int64_t sample, int64_t channel) const {
    const int64_t runs = RunCount(sample);
    double result = 0;
    int64_t winner = -1;
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t at = (FirstSlot(sample) + run) * args.channels + channel;
      if (args.reduce != Reduce::kMax) {
        result += values[at];
      } else if (winner < 0 || Exceeds<double>(values[at], result)) {
        result = values[at];
        winner = winners[at];
      }
    }
    Write<T>(sample, channel, result, winner);
  }

  // `result` is the sum or the maximum of a sample's runs. Only kMax has a `winner`.
  template <class T>
  TFSO_SHARED void Write(int64_t sample, int64_t channel, double result, int64_t winner) const {
    const int64_t to = sample * args.channels + channel;
    if (args.reduce == Reduce::kMax) args.winners[to] = winner;
    if (args.reduce == Reduce::kMean) result /= Max(1, RowCount(sample));
    static_cast<T*>(args.output)[to] = T(Real(result));
    if (channel == 0) args.counts[sample] = RowCount(sample);
  }
};

}  // namespace tfso
