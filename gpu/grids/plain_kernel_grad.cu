// The kernel's gradient without tensor cores. A block sums one square over one share of pairs.
#include "gpu/grids/conv_kernels.cuh"
#include "gpu/grids/pair_shares.cuh"
#include "gpu/grids/plain_tiles.cuh"

namespace tfso::gpu {
namespace {

// Enough to fill the largest GPU a few times over.
constexpr int64_t kWantedBlocks = 1024;

template <class T>
struct PlainGradPlan {
  KernelGradArgs args;
  PairShares<RealOf<T>> shares;
};

template <class T>
__global__ void __launch_bounds__(kTileThreads, kLeastResidentBlocks)
    PlainCorrelate(PlainGradPlan<T> plan) {
  __shared__ TileMemory<T, false, false> memory;
  const GradTask task = plan.shares.TaskOfBlock();
  if (!task.exists) return;
  const Table& table = plan.args.table;
  const KernelLayout& layout = plan.args.layout;
  const T* features = static_cast<const T*>(plan.args.features) + task.group * layout.group_inputs +
                      task.first_input;
  const T* grad =
      static_cast<const T*>(plan.args.grad) + task.group * layout.group_outputs + task.first_output;

  TileProduct<T> product;
  TileLoader<T, false> left, right;
  const auto load = [&](uint32_t start) {
    const auto output_row = [&](int r) {
      return start + r < task.pairs ? task.output_rows[start + r] : kAbsent;
    };
    left.Load(layout.group_inputs - task.first_input, [&](int r) {
      const uint32_t output = output_row(r);
      const uint32_t input = output < table.outputs ? task.entries[output] : kAbsent;
      return input < table.inputs ? features + input * layout.inputs() : nullptr;
    });
    right.Load(layout.group_outputs - task.first_output, [&](int r) {
      const uint32_t output = output_row(r);
      return output < table.outputs ? grad + output * layout.outputs() : nullptr;
    });
  };
  load(0);
  int buffer = 0;
  for (uint32_t start = 0; start < task.pairs; start += kDepth<T>) {
    left.Store(memory.buffers[buffer].left);
    right.Store(memory.buffers[buffer].right);
    __syncthreads();
    load(start + kDepth<T>);
    product.Add(memory.buffers[buffer], int(Min(task.pairs - start, kDepth<T>)));
    buffer ^= 1;
  }
  __syncthreads();

  product.Store(memory.result, memory.kResultPitch);
  __syncthreads();
  for (int i = threadIdx.x; i < kTile * kTile; i += kTileThreads) {
    const int down = i / kTile;
    const int across = i % kTile;
    plan.shares.Store(task, down, across, memory.result[down * memory.kResultPitch + across]);
  }
}

}  // namespace

void PlainKernelGrad(Device& device, const KernelGradArgs& args, TiledTable tiled) {
  WithType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const PlainGradPlan<T> plan{args, {device, args, tiled, kTile, kWantedBlocks}};
    Launch(device, PlainCorrelate<T>, plan.shares.blocks(), kTileThreads, plan);
    plan.shares.AddUp(device, static_cast<T*>(args.kernel_grad));
  });
}

}  // namespace tfso::gpu
