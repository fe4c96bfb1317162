// The kernel's gradient on tensor cores. A block multiplies the transposed input rows of a share's
// pairs by their output gradients.
//
// Its square has 2 * kPatches patches of 16 channels along each side. The four warps take every
// other patch each way, so that they stay about equally busy where the matrix ends early.
#include "gpu/grids/conv_kernels.cuh"
#include "gpu/grids/mma_rows.cuh"
#include "gpu/grids/pair_shares.cuh"

// Below sm_75 these kernels are empty, and nvcc would warn of each helper as unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#pragma nv_diag_suppress declared_but_not_referenced
#endif

namespace tfso::gpu {
namespace {

constexpr int kPatch = 16;
constexpr int kMostPatches = 4;

template <class T>
struct GradPlan {
  RowsInPieces<T> features, grad;
  uint32_t input_rows, output_rows;
  uint32_t group_inputs, group_outputs;
  PairShares<float> shares;
};

// A stage holds one step: a row of the square's input channels for each pair, and then a row of its
// output channels for each. A step is two slices, each as deep as one instruction.
template <class T, int kPatches>
struct Stage {
  static constexpr bool kIsHalf = sizeof(T) == 2;
  static constexpr int kPairsInSlice = kIsHalf ? 16 : 8;
  static constexpr int kPairs = 2 * kPairsInSlice;
  static constexpr int kThreadsInPair = kMmaThreads / kPairs;
  static_assert(kThreadsInPair * kPairs == kMmaThreads);
  static constexpr int kTwoPatchBytes = 2 * kPatch * sizeof(T);
  // The padding puts the rows that a warp reads together in different banks.
  static constexpr int kPitch = kPatches * kTwoPatchBytes + (kIsHalf ? 16 : 32);
  static constexpr int kOperandBytes = kPairs * kPitch;
  static constexpr int kBytes = 2 * kOperandBytes;

  // The pair that this thread copies. Eight threads write at once, and in a half type that is two
  // rows. Those must lie four apart to miss each other's banks.
  __device__ static uint32_t OwnPair() {
    const uint32_t index = threadIdx.x / kThreadsInPair;
    return kIsHalf ? index / 8 * 8 + index % 2 * 4 + index % 8 / 2 : index;
  }

  // Loads a patch of a slice. Its four registers are the two halves of its channels by the two
  // halves of its pairs. The instruction wants the channels to change first on its left side.
  template <bool kIsLeft>
  __device__ static void LoadPatch(uint32_t (&registers)[4], uint32_t patch) {
    const uint32_t lane = threadIdx.x % kLanes;
    const auto quarter = [](uint32_t index) {
      const uint32_t channels = kIsLeft ? index % 2 : index / 2;
      const uint32_t pairs = kIsLeft ? index / 2 : index % 2;
      return uint32_t(channels * kPatch / 2 * sizeof(T) + pairs * kPairsInSlice / 2 * kPitch);
    };
    if constexpr (kIsHalf) {
      LoadMatrices<true>(registers, patch + quarter(lane / 8) + lane % 8 * kPitch);
    } else {
      // ldmatrix can transpose only 16-bit values.
      TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
        registers[i] = LoadShared(patch + quarter(i) + lane % 4 * kPitch + lane / 4 * sizeof(T));
      }
    }
    RoundForTensorCores<T>(registers);
  }
};

// One thread's pieces of one operand's rows.
template <class T, int kPatches>
class RowCopier {
  using Memory = Stage<T, kPatches>;

 public:
  __device__ RowCopier(const RowsInPieces<T>& rows, uint32_t group, uint32_t first_channel)
      : row_bytes_(rows.row_bytes()) {
    const uint32_t piece = first_channel / kInPiece<T> + threadIdx.x % Memory::kThreadsInPair;
    from_ = Held(rows.PieceAt(group, piece));
    pieces_left_ = Held(int(rows.pieces_in_group()) - int(piece));
  }

  __device__ void Copy(uint32_t to, uint32_t row, bool exists) const {
    const char* from = from_ + uint64_t{row} * row_bytes_;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kPatches; ++i) {
      CopyAsync(to + i * Memory::kTwoPatchBytes, from + i * Memory::kTwoPatchBytes,
                exists && i * Memory::kThreadsInPair < pieces_left_);
    }
  }

 private:
  const char* from_;
  uint32_t row_bytes_;
  int pieces_left_;
};

// The rows of this thread's pair, step after step. An output row leads to its input row, so the
// first is fetched two steps early and the second one step.
class PairReader {
 public:
  __device__ PairReader(const GradTask& task, uint32_t output_rows, uint32_t first, uint32_t stride)
      : task_(task), output_rows_(output_rows), place_(first), stride_(stride) {
    Advance();
    Advance();
  }

  __device__ uint32_t output() const { return output_; }
  // kAbsent past the share's end, and for an output row that does not exist.
  __device__ uint32_t input() const { return input_; }

  __device__ void Advance() {
    output_ = next_output_;
    input_ = output_ < output_rows_ ? task_.entries[output_] : kAbsent;
    next_output_ = place_ < task_.pairs ? task_.output_rows[place_] : kAbsent;
    place_ += stride_;
  }

 private:
  const GradTask& task_;
  uint32_t output_rows_, place_, stride_;
  uint32_t output_, input_;
  uint32_t next_output_ = kAbsent;
};

// For each patch down and each 8 channels across, one instruction's result.
template <int kPatches>
using SquareSums = float[kPatches][2 * kPatches][4];

// `down` and `across` count the warp's patches that lie within the matrix.
template <class T, int kPatches>
__device__ void MultiplySlice(SquareSums<kPatches>& sums, uint32_t left_from, uint32_t right_from,
                              int down, int across) {
  using Memory = Stage<T, kPatches>;
  uint32_t right[kPatches][4];
  TFSO_UNROLL_DEVICE for (int n = 0; n < kPatches; ++n) {
    Memory::template LoadPatch<false>(right[n], right_from + n * Memory::kTwoPatchBytes);
  }
  TFSO_UNROLL_DEVICE for (int m = 0; m < kPatches; ++m) {
    if (m >= down) break;
    uint32_t left[4];
    Memory::template LoadPatch<true>(left, left_from + m * Memory::kTwoPatchBytes);
    TFSO_UNROLL_DEVICE for (int n = 0; n < kPatches; ++n) {
      if (n >= across) break;
      MultiplyAdd<T>(sums[m][2 * n], left, right[n][0], right[n][1]);
      MultiplyAdd<T>(sums[m][2 * n + 1], left, right[n][2], right[n][3]);
    }
  }
}

// How many of the patches `first`, `first + 2` and so on begin within `channels`.
__device__ inline int OwnPatches(uint32_t channels, uint32_t first) {
  return ((channels + kPatch - 1) / kPatch + 1 - first) / 2;
}

template <class T, int kPatches>
__device__ void Correlate(const GradPlan<T>& plan, const GradTask& task) {
  using Memory = Stage<T, kPatches>;
  // After a shuffle, the compiler knows that all lanes take the same branches.
  const uint32_t warp = __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0);
  const uint32_t patch_down = warp / 2;
  const uint32_t patch_across = warp % 2;
  const int down = OwnPatches(plan.group_inputs - task.first_input, patch_down);
  const int across = OwnPatches(plan.group_outputs - task.first_output, patch_across);

  const uint32_t memory = SharedAddress(SharedMemory());
  const uint32_t left_from = memory + patch_down * kPatch * sizeof(T);
  const uint32_t right_from = memory + Memory::kOperandBytes + patch_across * kPatch * sizeof(T);
  const uint32_t copy_to = Held(memory + Memory::OwnPair() * Memory::kPitch +
                                threadIdx.x % Memory::kThreadsInPair * kPieceBytes);
  const RowCopier<T, kPatches> features(plan.features, task.group, task.first_input);
  const RowCopier<T, kPatches> grad(plan.grad, task.group, task.first_output);
  PairReader pair(task, plan.output_rows, Memory::OwnPair(), Memory::kPairs);

  // A step is multiplied two turns after its copies start.
  constexpr int kAhead = (kStages - 1) * Memory::kPairs;
  SquareSums<kPatches> sums = {};
  uint32_t stage = 0;
  TFSO_NO_UNROLL_DEVICE for (int to_load = task.pairs; to_load > -kAhead;
                             to_load -= Memory::kPairs) {
    WaitForCopies<kStages - 2>();
    __syncthreads();  // One stage is whole, and no warp still reads the one before it.
    if (to_load > 0) {
      const bool exists = pair.input() < plan.input_rows;
      features.Copy(copy_to + stage, pair.input(), exists);
      grad.Copy(copy_to + stage + Memory::kOperandBytes, pair.output(), exists);
      pair.Advance();
    }
    CommitCopies();
    stage = stage == (kStages - 1) * Memory::kBytes ? 0 : stage + Memory::kBytes;
    if (int(task.pairs) - to_load < kAhead || down == 0 || across == 0) continue;
    TFSO_UNROLL_DEVICE for (int slice = 0; slice < 2; ++slice) {
      if (to_load - slice * Memory::kPairsInSlice <= -kAhead) break;
      const uint32_t start = stage + slice * Memory::kPairsInSlice * Memory::kPitch;
      MultiplySlice<T, kPatches>(sums, left_from + start, right_from + start, down, across);
    }
  }

  const uint32_t lane = threadIdx.x % kLanes;
  TFSO_UNROLL_DEVICE for (int m = 0; m < kPatches; ++m) {
    TFSO_UNROLL_DEVICE for (int n = 0; n < 2 * kPatches; ++n) {
      TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
        const uint32_t input = (2 * m + patch_down) * kPatch + i / 2 * 8 + lane / 4;
        const uint32_t output =
            (n / 2 * 2 + patch_across) * kPatch + n % 2 * 8 + lane % 4 * 2 + i % 2;
        plan.shares.Store(task, input, output, sums[m][n][i]);
      }
    }
  }
}

template <class T, int kPatches>
__global__ void __launch_bounds__(kMmaThreads, 2) MmaCorrelate(GradPlan<T> plan) {
  if constexpr (kCompilesTensorCores<T>) {
    const GradTask task = plan.shares.TaskOfBlock();
    if (task.exists) Correlate<T, kPatches>(plan, task);
  }
}

template <class T>
void PadRows(Device& device, RowsInPieces<T> features, RowsInPieces<T> grad) {
  ForEach(device, features.pieces_to_copy() + grad.pieces_to_copy(), [=] __device__(int64_t i) {
    if (i < features.pieces_to_copy()) {
      features.CopyPiece(i);
    } else {
      grad.CopyPiece(i - features.pieces_to_copy());
    }
  });
}

template <class T, int kPatches>
void LaunchSquares(Device& device, const KernelGradArgs& args, TiledTable tiled) {
  const KernelLayout& layout = args.layout;
  const Table& table = args.table;
  // A processor holds several small blocks, but only two large ones, whose sums also cost more to
  // write and add.
  const int64_t wanted_blocks = kPatches <= 2 ? 512 : 256;
  const GradPlan<T> plan{{device, args.features, table.inputs, layout.groups, layout.group_inputs},
                         {device, args.grad, table.outputs, layout.groups, layout.group_outputs},
                         uint32_t(table.inputs),
                         uint32_t(table.outputs),
                         uint32_t(layout.group_inputs),
                         uint32_t(layout.group_outputs),
                         {device, args, tiled, 2 * kPatch * kPatches, wanted_blocks}};
  PadRows(device, plan.features, plan.grad);
  Launch(device, MmaCorrelate<T, kPatches>, plan.shares.blocks(), kMmaThreads, plan,
         kStages * Stage<T, kPatches>::kBytes);
  plan.shares.AddUp(device, static_cast<T*>(args.kernel_grad));
}

}  // namespace

void MmaKernelGrad(Device& device, const KernelGradArgs& args, TiledTable tiled) {
  // The smallest square that needs no more of them along the longer side than the largest would.
  const int64_t longer =
      CeilDiv(Max(args.layout.group_inputs, args.layout.group_outputs), 2 * kPatch);
  const int64_t patches = CeilDiv(longer, CeilDiv(longer, kMostPatches));
  WithMmaType(args.dtype, [&](auto zero) {
    WithCount<kMostPatches>(patches, [&](auto count) {
      LaunchSquares<decltype(zero), decltype(count)::value>(device, args, tiled);
    });
  });
}

}  // namespace tfso::gpu
