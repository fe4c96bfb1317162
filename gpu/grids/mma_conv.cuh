// The convolution on tensor cores, as an implicit matrix product.
//
// A block computes one tile of 128 output rows by kColumns channels. It walks the taps that any of
// its rows has. Each of its four warps owns two strips of 16 rows: it gathers their input rows into
// shared memory, and skips a strip for the taps that it lacks. Each output is summed in tap order.
#pragma once

#include "gpu/grids/conv_epilogue.cuh"
#include "gpu/grids/mma_weights.cuh"
#include "gpu/warp.cuh"

namespace tfso::gpu {

// T is the type of the factors, and Output that of the results.
template <class T, class Output>
struct MmaConvPlan {
  TiledTable tiled;
  uint32_t input_rows;
  RowsInPieces<T> features;
  Steps steps;
  PackedWeights<T> weights;
  Epilogue<Output> epilogue;
  // [outputs], which the sums are multiplied by first. It is null unless the two types differ.
  const float* output_scale;
  uint32_t groups, group_outputs;
  // A tile's taps may be split into parts, each with blocks of its own.
  uint32_t parts, taps_in_part;
  // [parts, outputs, groups, column blocks, kColumns]. If it is not null, the blocks leave their
  // sums there for another kernel to finish.
  float* unfinished;
};

// A stage holds one step: 64 bytes of each input row, and then the weights.
constexpr int kStageRowsBytes = kTileRows * kStepBytes;
__host__ __device__ constexpr int StageBytes(int columns) {
  return kStageRowsBytes + columns * kStepBytes;
}

// Where a row's piece lies in a stage. Eight rows at one piece, which is what one ldmatrix phase
// reads, would meet in two of the eight groups of banks. Reordering each row's pieces spreads them.
__device__ inline uint32_t PieceInStage(uint32_t row, uint32_t piece) {
  return row * kStepBytes + (piece ^ (row / 2 % 4)) * kPieceBytes;
}

// What a block is to compute. Tiles count slowest, since those with the most taps come first.
struct BlockTask {
  uint32_t tile, part, group, column_block;
  uint32_t weight_block;  // Counts the column blocks of all groups.

  template <class Plan>
  __device__ explicit BlockTask(const Plan& plan) {
    const uint32_t column_blocks = uint32_t(plan.weights.column_blocks());
    const uint32_t weight_blocks = plan.groups * column_blocks;
    weight_block = blockIdx.x % weight_blocks;
    group = weight_block / column_blocks;
    column_block = weight_block % column_blocks;
    part = blockIdx.x / weight_blocks % plan.parts;
    tile = blockIdx.x / weight_blocks / plan.parts;
  }
};

// The taps in each of a step's two slices, as bits of a mask. A slice that is only padding has
// none.
struct StepTaps {
  uint32_t of_slice[2];
};

// Copies a block's steps to shared memory one after another, for the taps of one mask.
template <class Plan, int kColumns>
class StepLoader {
 public:
  // `taps` are those that the tile has, among the 32 from `first_tap` on.
  __device__ StepLoader(const Plan& plan, const BlockTask& task, uint32_t first_tap, uint32_t taps)
      : plan_(plan), steps_(plan.steps), taps_left_(FirstTapsOfSteps(taps)) {
    const uint32_t piece = threadIdx.x % kPiecesInStep;
    const uint4* entries = reinterpret_cast<const uint4*>(plan.tiled.Entries(task.tile));
    entries_ = Held(entries + (first_tap + steps_.TapOf(piece)) * kEntryLoadsInTap +
                    threadIdx.x / kPiecesInStep);
    first_features_ = Held(plan.features.PieceAt(task.group, steps_.PlaceOf(piece)));
    first_weights_ =
        Held(plan.weights.OfBlock(task.weight_block) +
             uint64_t{first_tap} * steps_.weight_bytes_in_tap + threadIdx.x * kPieceBytes);
    rows_in_last_step_ = Held(piece < steps_.pieces_in_last_step ? plan.input_rows : 0);
    step_count_ = __popc(taps_left_) * steps_.steps_in_tap;
    if (taps_left_ != 0) StartTap();
  }

  __device__ uint32_t step_count() const { return step_count_; }

  // Starts the copies of the next step. `rows_to` and `weights_to` are this thread's first targets.
  __device__ StepTaps Load(uint32_t rows_to, uint32_t weights_to) {
    const bool is_last = step_in_tap_ == steps_.steps_in_tap - 1;
    const uint32_t valid_rows = is_last ? rows_in_last_step_ : plan_.input_rows;
    const char* features = Held(first_features_ + step_in_tap_ * kStepBytes);
    const uint32_t rows[4] = {rows_.x, rows_.y, rows_.z, rows_.w};
    TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
      CopyAsync(rows_to + i * 8 * kStepBytes,
                features + uint64_t{rows[i]} * plan_.features.row_bytes(), rows[i] < valid_rows);
    }
    const char* weights =
        first_weights_ + (tap_ * steps_.weight_bytes_in_tap + step_in_tap_ * kWeightBytes);
    constexpr int kAtOnce = kMmaThreads * kPieceBytes;
    TFSO_UNROLL_DEVICE for (int done = 0; done < kWeightBytes; done += kAtOnce) {
      if (done + kAtOnce <= kWeightBytes || threadIdx.x < kMmaThreads / 2) {
        CopyAsync(weights_to + done, weights + done, true);
      }
    }
    const uint32_t second_slice = is_last ? steps_.last_second_slice : steps_.first_slice;
    const StepTaps taps{{steps_.first_slice << tap_, second_slice << tap_}};
    ++step_in_tap_;
    if (is_last && taps_left_ != 0) StartTap();
    return taps;
  }

 private:
  static constexpr int kWeightBytes = kColumns * kStepBytes;
  static constexpr int kEntryLoadsInTap = kTileRows / 4;

  // Where taps share a step, only the first of them keeps a bit.
  __device__ uint32_t FirstTapsOfSteps(uint32_t taps) const {
    if (steps_.taps_in_step >= 2) taps = (taps | taps >> 1) & 0x55555555;
    if (steps_.taps_in_step == 4) taps = (taps | taps >> 2) & 0x11111111;
    return taps;
  }

  // This comes at the end of a step, so that the row numbers arrive while that is multiplied.
  __device__ void StartTap() {
    tap_ = __ffs(taps_left_) - 1;
    taps_left_ &= taps_left_ - 1;
    step_in_tap_ = 0;
    rows_ = __ldg(entries_ + tap_ * kEntryLoadsInTap);
  }

  const Plan& plan_;
  const Steps& steps_;
  uint32_t taps_left_, step_count_;
  const uint4* entries_;
  const char *first_features_, *first_weights_;
  // A row number below this is copied. It is 0 for a thread whose piece lies past the row's end.
  uint32_t rows_in_last_step_;

  uint32_t tap_ = 0;
  uint32_t step_in_tap_ = 0;
  uint4 rows_{};
};

// A warp's sums: for each strip and each 8 columns, one instruction's result.
template <int kColumns>
using StripSums = float[2][kColumns / 8][4];

template <class T, int kColumns>
__device__ void MultiplySlice(StripSums<kColumns>& sums, uint32_t rows_from, uint32_t weights_from,
                              const uint32_t (&strips)[2], uint32_t taps) {
  if (((strips[0] | strips[1]) & taps) == 0) return;
  uint32_t rows[2][4];
  uint32_t weights[kColumns / 16][4];
  TFSO_UNROLL_DEVICE for (int s = 0; s < 2; ++s) {
    LoadMatrices<false>(rows[s], rows_from + s * kStripRows * kStepBytes);
  }
  TFSO_UNROLL_DEVICE for (int n = 0; n < kColumns / 16; ++n) {
    LoadMatrices<false>(weights[n], weights_from + n * kLanes * kPieceBytes);
  }
  TFSO_UNROLL_DEVICE for (int s = 0; s < 2; ++s) {
    if ((strips[s] & taps) == 0) continue;
    RoundForTensorCores<T>(rows[s]);
    TFSO_UNROLL_DEVICE for (int n = 0; n < kColumns / 16; ++n) {
      MultiplyAdd<T>(sums[s][2 * n], rows[s], weights[n][0], weights[n][1]);
      MultiplyAdd<T>(sums[s][2 * n + 1], rows[s], weights[n][2], weights[n][3]);
    }
  }
}

// Adds the products of those taps of one mask that are in `wanted`.
template <class T, int kColumns, class Plan>
__device__ void AddTaps(StripSums<kColumns>& sums, const Plan& plan, const BlockTask& task,
                        uint32_t mask_index, uint32_t wanted) {
  constexpr uint32_t kStageBytes = StageBytes(kColumns);
  const uint32_t warp = threadIdx.x / kLanes;
  const uint32_t lane = threadIdx.x % kLanes;
  const uint32_t* masks = plan.tiled.Masks(task.tile) + mask_index * kStrips;
  // Values that come from a shuffle are known to be the same in all lanes, so branches on them are
  // cheap.
  const uint32_t of_strip = masks[lane % kStrips];
  const uint32_t strips[2] = {__shfl_sync(kAllLanes, of_strip, 2 * warp),
                              __shfl_sync(kAllLanes, of_strip, 2 * warp + 1)};
  uint32_t of_tile = 0;
  TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
    of_tile |= __shfl_sync(kAllLanes, of_strip, s);
  }
  StepLoader<Plan, kColumns> loader(plan, task, mask_index * kTapsInMask, of_tile & wanted);

  const uint32_t memory = SharedAddress(SharedMemory());
  const uint32_t rows_to = Held(memory + PieceInStage(warp * kLanes + lane / 4, lane % 4));
  const uint32_t weights_to = Held(memory + kStageRowsBytes + threadIdx.x * kPieceBytes);
  const uint32_t weights_from = Held(memory + kStageRowsBytes + lane * kPieceBytes);
  const uint32_t own_row = warp * kLanes + lane % kStripRows;
  const uint32_t rows_from[2] = {Held(memory + PieceInStage(own_row, lane / kStripRows)),
                                 Held(memory + PieceInStage(own_row, lane / kStripRows + 2))};

  // A step is multiplied two turns after its copies start. So the first two turns have no taps to
  // multiply, and the last two load nothing.
  StepTaps arrived{}, under_way{};
  uint32_t stage = 0;
  TFSO_NO_UNROLL_DEVICE for (int to_load = loader.step_count(); to_load > 1 - kStages; --to_load) {
    WaitForCopies<kStages - 2>();
    __syncthreads();  // One stage is whole, and no warp still reads the one before it.
    StepTaps started{};
    if (to_load > 0) started = loader.Load(rows_to + stage, weights_to + stage);
    CommitCopies();
    stage = stage == (kStages - 1) * kStageBytes ? 0 : stage + kStageBytes;
    TFSO_UNROLL_DEVICE for (int slice = 0; slice < 2; ++slice) {
      MultiplySlice<T, kColumns>(sums, rows_from[slice] + stage,
                                 weights_from + stage + slice * kColumns * kStepBytes / 2, strips,
                                 arrived.of_slice[slice]);
    }
    arrived = under_way;
    under_way = started;
  }
}

// Finishes a run of neighbouring channels. `place` counts the output's elements.
template <class T, int kRun>
__device__ void StoreRun(const Epilogue<T>& epilogue, int64_t place,
                         const Values<float, kRun>& sums,
                         const ChannelTerms<float> (&terms)[kRun]) {
  using Run = Values<T, kRun>;
  Run values{};
  if (epilogue.residual) values = *reinterpret_cast<const Run*>(epilogue.residual + place);
  TFSO_UNROLL_DEVICE for (int i = 0; i < kRun; ++i) {
    values.at[i] = T(epilogue.Finished(sums.at[i], terms[i], float(values.at[i])));
  }
  *reinterpret_cast<Run*>(epilogue.output + place) = values;
}

// A thread holds four rows, eight apart. Of each it has every fourth run of channels.
template <class T, int kColumns, class Output>
__device__ void StoreSums(const StripSums<kColumns>& sums, const MmaConvPlan<T, Output>& plan,
                          const BlockTask& task) {
  constexpr int kRun = RunOf<Output>(kColumns);
  const Epilogue<Output>& epilogue = plan.epilogue;
  const uint32_t lane = threadIdx.x % kLanes;
  const int64_t unfinished_width = plan.groups * plan.weights.column_blocks() * kColumns;
  uint32_t rows[4];
  TFSO_UNROLL_DEVICE for (int r = 0; r < 4; ++r) {
    rows[r] = plan.tiled.Rows(task.tile)[threadIdx.x - lane + r * 8 + lane / 4];
  }
  TFSO_UNROLL_DEVICE for (int first = 0; first < kColumns; first += 4 * kRun) {
    const uint32_t column = first + lane % 4 * kRun;
    const uint32_t in_group = task.column_block * kColumns + column;
    if (in_group >= plan.group_outputs) break;
    const uint32_t channel = task.group * plan.group_outputs + in_group;
    ChannelTerms<float> terms[kRun] = {};
    if (epilogue.terms && !plan.unfinished) {
      TFSO_UNROLL_DEVICE for (int i = 0; i < kRun; ++i) terms[i] = epilogue.terms[channel + i];
    }
    TFSO_UNROLL_DEVICE for (int r = 0; r < 4; ++r) {
      if (rows[r] >= plan.tiled.outputs) continue;
      Values<float, kRun> run;
      TFSO_UNROLL_DEVICE for (int i = 0; i < kRun; ++i) {
        run.at[i] = sums[r / 2][first / 8 + i / 2][r % 2 * 2 + i % 2];
      }
      if (plan.unfinished) {
        const int64_t row = task.part * plan.tiled.outputs + rows[r];
        float* target = plan.unfinished + row * unfinished_width + task.weight_block * kColumns;
        *reinterpret_cast<Values<float, kRun>*>(target + column) = run;
      } else {
        if constexpr (!std::is_same_v<T, Output>) {
          TFSO_UNROLL_DEVICE for (int i = 0; i < kRun; ++i) {
            run.at[i] *= __ldg(plan.output_scale + channel + i);
          }
        }
        StoreRun<Output, kRun>(epilogue, rows[r] * epilogue.channels + channel, run, terms);
      }
    }
  }
}

// The second bound keeps the compiler from spilling registers to fit more blocks on a processor.
template <class T, int kColumns, class Output>
__global__ void __launch_bounds__(kMmaThreads, kColumns <= 64 ? 3 : 2)
    MmaConvolve(MmaConvPlan<T, Output> plan) {
  if constexpr (kCompilesTensorCores<T>) {
    const BlockTask task(plan);
    const int first_tap = task.part * plan.taps_in_part;
    const int end_tap = int(Min(plan.tiled.taps, first_tap + plan.taps_in_part));
    StripSums<kColumns> sums = {};
    TFSO_NO_UNROLL_DEVICE for (int m = first_tap / kTapsInMask; m * kTapsInMask < end_tap; ++m) {
      const uint32_t wanted =
          LowBits(end_tap - m * kTapsInMask) & ~LowBits(first_tap - m * kTapsInMask);
      AddTaps<T, kColumns>(sums, plan, task, m, wanted);
    }
    StoreSums<T, kColumns>(sums, plan, task);
  }
}

}  // namespace tfso::gpu
