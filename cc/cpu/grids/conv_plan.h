// What the convolution and its kernel gradient share: how channels map to vectors, and the pairs
// of a block.
#pragma once

#include <algorithm>

#include "cc/core/grids/sparse_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/sparse_conv.h"

namespace tfso::cpu {

// A block's input and output rows together should fit half of a small second-level cache.
constexpr int64_t kBlockBytes = 256 << 10;

// Each group multiplies a [depth, columns] matrix, padded to whole vectors. A depthwise kernel
// counts as one group of depth 1, whose columns are the channels.
struct ConvPlan {
  bool depthwise;
  int64_t groups, depth, columns, width;
  int64_t input_stride, output_stride;  // From one padded row to the next.
  int64_t depth_step, column_step;      // Along each axis of a matrix in the stored kernel.

  ConvPlan(const KernelLayout& layout, int lanes)
      : depthwise(layout.depthwise()),
        groups(depthwise ? 1 : layout.groups),
        depth(layout.group_inputs),
        columns(layout.outputs() / groups),
        width(RoundUp(columns, lanes)),
        input_stride(depthwise ? width : layout.inputs()),
        output_stride(groups * width),
        depth_step(layout.input_step()),
        column_step(depthwise ? 1 : layout.output_step()) {}

  int64_t matrix_size() const { return depth * width; }
};

// Room for each worker to list the pairs of up to `block_rows` output rows.
template <class Real>
class PairLists {
 public:
  PairLists(Device& device, const Table& table, int workers, int64_t block_rows)
      : table_(table),
        capacity_(RoundUp(Min(kTapsAtOnce, table.taps) * block_rows + kPairLookahead, 16)),
        lists_(device.Scratch<uint32_t>(2 * workers, capacity_)) {}

  // Calls `body(tap, pairs)` for each tap in a range, in order.
  template <class Body>
  void ForTaps(int worker, int64_t first_tap, int64_t end_tap, int64_t first_row, int64_t rows,
               Body&& body) const {
    uint32_t* inputs = lists_ + 2 * worker * capacity_;
    uint32_t* outputs = inputs + capacity_;
    for (; first_tap < end_tap; first_tap += kTapsAtOnce) {
      const int64_t taps = Min(kTapsAtOnce, end_tap - first_tap);
      int64_t starts[kTapsAtOnce + 1] = {0};
      for (int64_t t = 0; t < taps; ++t) {
        const uint32_t* entries = table_.entries + (first_tap + t) * table_.outputs + first_row;
        const uint32_t* next = t + 1 < taps ? entries + table_.outputs : entries;
        const int64_t pairs = ConvLoops<Real>::Get().compact(
            entries, rows, next, static_cast<uint32_t>(table_.inputs), inputs + starts[t],
            outputs + starts[t]);
        starts[t + 1] = starts[t] + pairs;
      }
      std::fill_n(inputs + starts[taps], kPairLookahead, 0);
      std::fill_n(outputs + starts[taps], kPairLookahead, 0);
      for (int64_t t = 0; t < taps; ++t) {
        body(first_tap + t,
             Pairs{inputs + starts[t], outputs + starts[t], starts[t + 1] - starts[t]});
      }
    }
  }

 private:
  // Taps are listed end to end, so that prefetching runs on from one into the next.
  static constexpr int64_t kTapsAtOnce = 32;

  const Table table_;
  const int64_t capacity_;
  uint32_t* const lists_;
};

}  // namespace tfso::cpu
