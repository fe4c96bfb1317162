// The convolution's weights, packed in the order in which its blocks read them.
//
// The inner axis of the product runs over the taps, and within each over the input channels. A
// block takes it in steps of four pieces, and one tensor-core instruction takes a slice of two:
//
//   pieces in a row   one step holds
//   1                 four taps
//   2                 two taps, a slice each
//   3 or more         four pieces of one tap, with zeros past the row's end
//
// Packing also absorbs transposed and mirrored kernels, groups and odd widths, so that one main
// loop serves them all.
#pragma once

#include "cc/core/grids/sparse_conv.h"
#include "gpu/grids/mma_rows.cuh"
#include "gpu/grids/tiled_table.h"

namespace tfso::gpu {

constexpr int kPiecesInStep = 4;
constexpr int kStepBytes = kPiecesInStep * kPieceBytes;
static_assert(kPiecesInStep == kMostTapsInStep);

struct Steps {
  uint32_t pieces_in_row;
  uint32_t taps_in_step;
  uint32_t steps_in_tap;
  uint32_t pieces_in_last_step;  // Of a tap. The others are padding.
  uint32_t weight_bytes_in_tap;  // Of one block's columns.
  // The taps that a slice holds, as a mask that starts at the step's first tap. The second slice
  // differs from the first only in a tap's last step.
  uint32_t first_slice, last_second_slice;

  Steps(uint32_t pieces, int block_columns)
      : pieces_in_row(pieces),
        taps_in_step(pieces <= 2 ? kPiecesInStep / pieces : 1),
        steps_in_tap(uint32_t(CeilDiv(pieces, kPiecesInStep))),
        pieces_in_last_step((pieces * taps_in_step - 1) % kPiecesInStep + 1),
        weight_bytes_in_tap(steps_in_tap * block_columns * kStepBytes / taps_in_step),
        first_slice(taps_in_step == 4 ? 0b11 : 0b1),
        last_second_slice(pieces_in_last_step > 2 ? first_slice << taps_in_step / 2 : 0) {}

  int64_t CountFor(int64_t taps) const { return CeilDiv(taps, taps_in_step) * steps_in_tap; }

  // For one of a step's four pieces: its tap, counted from the step's first, and its place in the
  // row at that tap's first step.
  __device__ uint32_t TapOf(uint32_t piece) const { return piece * taps_in_step / kPiecesInStep; }
  __device__ uint32_t PlaceOf(uint32_t piece) const { return piece - TapOf(piece) * pieces_in_row; }
};

// The neighbouring output channels that one thread ends up with, and stores at once. That is 16
// bytes, unless a block is too narrow to give four threads so many.
template <class Output>
__host__ __device__ constexpr int RunOf(int block_columns) {
  return sizeof(Output) == 2 && block_columns % 32 == 0 ? 8 : 4;
}

// [groups, column blocks, steps, 2 slices, block_columns / 8, 2 pieces, 8 columns] of pieces.
template <class T>
class PackedWeights {
 public:
  PackedWeights(Device& device, const KernelLayout& layout, Steps steps, int block_columns, int run)
      : layout_(layout),
        steps_(steps),
        step_count_(steps.CountFor(layout_.taps)),
        block_columns_(block_columns),
        run_(run),
        column_blocks_(CeilDiv(layout_.group_outputs, block_columns)),
        packed_(device.Scratch<Piece16<T>>(pieces())) {}

  TFSO_SHARED int64_t column_blocks() const { return column_blocks_; }
  TFSO_SHARED int64_t pieces() const { return layout_.groups * column_blocks_ * block_pieces(); }

  // `block` counts the column blocks of all groups.
  __device__ const char* OfBlock(int64_t block) const {
    return reinterpret_cast<const char*>(packed_ + block * block_pieces());
  }

  // It calls `operands.Weight(tap, group, input, output)`.
  template <class Operands>
  __device__ void PackPiece(int64_t index, const Operands& operands) const {
    const Division step(index, block_columns_ * kPiecesInStep);
    const Division block(step.quotient, step_count_);
    const Division group(block.quotient, column_blocks_);
    const Division depth(block.remainder, steps_.steps_in_tap);
    const Division slice(step.remainder, 2 * block_columns_);
    const int in_slice = int(slice.remainder);
    const uint32_t piece = uint32_t(2 * slice.quotient + in_slice / 8 % 2);

    const int64_t tap = depth.quotient * steps_.taps_in_step + steps_.TapOf(piece);
    const int64_t first_input =
        (depth.remainder * kPiecesInStep + steps_.PlaceOf(piece)) * kInPiece<T>;
    const int64_t output =
        group.remainder * block_columns_ + ChannelOf(in_slice / 16, in_slice % 8);
    const bool exists = tap < layout_.taps && output < layout_.group_outputs;
    Piece16<T> values;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kInPiece<T>; ++i) {
      const int64_t input = first_input + i;
      values.at[i] = exists && input < layout_.group_inputs
                         ? Rounded(operands.Weight(tap, group.quotient, input, output))
                         : T(0.0f);
    }
    packed_[index] = values;
  }

 private:
  TFSO_SHARED int64_t block_pieces() const { return step_count_ * block_columns_ * kPiecesInStep; }

  // An instruction computes 8 columns, and gives a thread two of them. The channels are dealt out
  // so that the pairs which a thread gets from successive instructions form one run.
  __device__ int ChannelOf(int instruction, int column) const {
    const int instructions_in_run = run_ / 2;
    const int thread = column / 2;
    return (instruction / instructions_in_run * 4 + thread) * run_ +
           instruction % instructions_in_run * 2 + column % 2;
  }

  __device__ static T Rounded(T weight) {
    if constexpr (std::is_same_v<T, float>) {
      return BitCast<float>(RoundToTf32(BitCast<uint32_t>(weight)));
    } else {
      return weight;
    }
  }

  KernelLayout layout_;
  Steps steps_;
  int64_t step_count_;
  int block_columns_, run_;
  int64_t column_blocks_;
  Piece16<T>* packed_;
};

}  // namespace tfso::gpu
