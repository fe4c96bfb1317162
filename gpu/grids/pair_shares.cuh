// Cuts a kernel's gradient into about equal shares of pairs, and adds the shares up again.
//
// The centre tap has every row, and a corner tap has few, so cutting by rows would leave a few
// blocks with most of the work. A share belongs to one tap. The cut depends on the table alone, and
// the shares are added in order, so the bits are the same on every run.
#pragma once

#include "cc/core/grids/sparse_conv.h"
#include "cc/core/long_sum.h"
#include "gpu/grids/tiled_table.h"
#include "gpu/warp.cuh"

namespace tfso::gpu {

// A block's work: a square of one group's matrix, summed over a share.
struct GradTask {
  bool exists;  // The host does not know the count of pairs, so it launches some blocks too many.
  uint32_t share, group, first_input, first_output;
  uint32_t pairs;
  const uint32_t* output_rows;  // [pairs]. Not yet checked.
  const uint32_t* entries;      // The tap's row of the table.
};

template <class Real>
class PairShares {
 public:
  // A block takes a square of `side` channels. About `wanted_blocks` of them get work.
  PairShares(Device& device, const KernelGradArgs& args, TiledTable tiled, int side,
             int64_t wanted_blocks)
      : table_(args.table),
        tiled_(tiled),
        layout_(args.layout),
        side_(side),
        squares_down_(uint32_t(CeilDiv(layout_.group_inputs, side))),
        squares_across_(uint32_t(CeilDiv(layout_.group_outputs, side))),
        wanted_shares_(CeilDiv(wanted_blocks, squares())),
        // Rounding up gives each tap at most one more.
        most_shares_(Min(wanted_shares_, table_.taps * table_.outputs / kFewestPairs) +
                     table_.taps),
        sums_(device.Scratch<Real>(most_shares_, layout_.tap_size())),
        share_ends_(device.Scratch<uint32_t>(table_.taps)) {}

  int64_t blocks() const { return most_shares_ * squares(); }

  // Every thread of the block must call this.
  __device__ GradTask TaskOfBlock() const {
    const uint32_t squares_in_group = squares_down_ * squares_across_;
    const uint32_t square = blockIdx.x % uint32_t(squares());
    GradTask task{};
    task.share = blockIdx.x / uint32_t(squares());
    task.group = square / squares_in_group;
    task.first_input = square % squares_in_group / squares_across_ * side_;
    task.first_output = square % squares_across_ * side_;
    FindPairs(task);
    return task;
  }

  // Takes a sum of the task's square, unless it lies outside the matrix.
  __device__ void Store(const GradTask& task, uint32_t down, uint32_t across, Real sum) const {
    const uint32_t input = task.first_input + down;
    const uint32_t output = task.first_output + across;
    if (input >= layout_.group_inputs || output >= layout_.group_outputs) return;
    const int64_t matrix = task.share * layout_.groups + task.group;
    sums_[(matrix * layout_.group_inputs + input) * layout_.group_outputs + output] = sum;
  }

  // After the blocks have run, writes the whole gradient.
  template <class T>
  void AddUp(Device& device, T* kernel_grad) const {
    const KernelLayout layout = layout_;
    const Real* sums = sums_;
    const uint32_t* ends = share_ends_;
    ForEach(device, layout.taps * layout.tap_size(), [=] __device__(int64_t i) {
      const Division tap(i, layout.tap_size());
      const Division output(tap.remainder, layout.group_outputs);
      const Division input(output.quotient, layout.group_inputs);
      const uint32_t end = ends[tap.quotient];
      LongSum<Real> sum;
      for (uint32_t share = tap.quotient > 0 ? ends[tap.quotient - 1] : 0; share < end; ++share) {
        sum.Add(sums[share * layout.tap_size() + tap.remainder]);
      }
      kernel_grad[layout.Start(tap.quotient, input.quotient) +
                  input.remainder * layout.input_step() + output.remainder * layout.output_step()] =
          T(sum.Total());
    });
  }

 private:
  // Writing and adding a share's sums costs about as much as multiplying this many pairs.
  static constexpr int64_t kFewestPairs = 256;
  // A share is whole instructions' worth of pairs, unless it is a tap's last.
  static constexpr uint32_t kPairsInInstruction = 16;

  TFSO_SHARED int64_t squares() const { return layout_.groups * squares_down_ * squares_across_; }

  __device__ uint32_t PairsOf(int64_t tap) const {
    return tap < table_.taps ? uint32_t(Min(tiled_.PairCounts()[tap], table_.outputs)) : 0;
  }

  // Each warp works the cut out for itself, with a lane for each tap.
  __device__ void FindPairs(GradTask& task) const {
    const int lane = threadIdx.x % kLanes;
    int64_t all_pairs = 0;
    for (int tap = lane; tap < table_.taps; tap += kLanes) all_pairs += PairsOf(tap);
    all_pairs = WarpTotal(all_pairs);
    const int64_t even = Division(all_pairs + wanted_shares_ - 1, wanted_shares_).quotient;
    const uint32_t most_pairs = uint32_t(Clamp(even, kFewestPairs, INT32_MAX));

    uint32_t earlier_shares = 0;
    for (int first_tap = 0; first_tap < table_.taps; first_tap += kLanes) {
      const uint32_t own_pairs = PairsOf(first_tap + lane);
      const uint32_t own_shares = (own_pairs + most_pairs - 1) / most_pairs;
      const uint32_t end = earlier_shares + WarpRunningTotal(own_shares);
      if (blockIdx.x == 0 && threadIdx.x < kLanes && first_tap + lane < table_.taps) {
        share_ends_[first_tap + lane] = end;
      }
      const uint32_t later_lanes = __ballot_sync(kAllLanes, task.share < end);
      if (later_lanes != 0 && !task.exists) {
        const int owner = __ffs(later_lanes) - 1;
        const uint32_t shares = __shfl_sync(kAllLanes, own_shares, owner);
        const uint32_t first_share = __shfl_sync(kAllLanes, end, owner) - shares;
        TakeShare(task, first_tap + owner, task.share - first_share, shares);
        if (blockIdx.x > 0) return;  // Only block 0 must see all taps.
      }
      earlier_shares = __shfl_sync(kAllLanes, end, kLanes - 1);
    }
  }

  __device__ void TakeShare(GradTask& task, int64_t tap, uint32_t index, uint32_t shares) const {
    const uint32_t pairs = PairsOf(tap);
    const uint32_t instructions = (pairs + kPairsInInstruction - 1) / kPairsInInstruction;
    const auto start_of = [&](int64_t share) {
      return Min(pairs, Division(share * instructions, shares).quotient * kPairsInInstruction);
    };
    const int64_t first = start_of(index);
    task.exists = true;
    task.pairs = uint32_t(start_of(index + 1) - first);
    task.output_rows = tiled_.PairedRows(tap) + first;
    task.entries = table_.entries + tap * table_.outputs;
  }

  Table table_;
  TiledTable tiled_;
  KernelLayout layout_;
  uint32_t side_, squares_down_, squares_across_;
  int64_t wanted_shares_, most_shares_;
  Real* sums_;            // [most_shares, groups, group_inputs, group_outputs]
  uint32_t* share_ends_;  // [taps]: past the last share of each. Block 0 writes it.
};

}  // namespace tfso::gpu
