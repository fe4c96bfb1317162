// The convolution without tensor cores. A block owns kTile output rows, taken in the tiled table's
// order, by kTile channels of one group. It gathers input rows straight into its tiles, and skips
// every tap that none of its rows has.
#include "gpu/grids/conv_epilogue.cuh"
#include "gpu/grids/conv_kernels.cuh"
#include "gpu/grids/plain_tiles.cuh"

namespace tfso::gpu {
namespace {

template <class T>
struct PlainConvPlan {
  TiledTable tiled;
  int64_t input_rows;
  KernelLayout layout;
  const T *features, *kernel;
  Epilogue<T> epilogue;
};

template <class T, bool kTransposed>
__global__ void __launch_bounds__(kTileThreads, kLeastResidentBlocks)
    PlainConvolve(PlainConvPlan<T> plan) {
  __shared__ TileMemory<T, true, kTransposed> memory;
  const TiledTable& tiled = plan.tiled;
  const KernelLayout& layout = plan.layout;
  const int64_t across = CeilDiv(layout.group_outputs, kTile);
  const Division block(blockIdx.x, layout.groups * across);
  const Division part(block.remainder, across);
  const int64_t tile = block.quotient * kTile / kTileRows;
  const int first_row = int(block.quotient * kTile % kTileRows);
  const int64_t group = part.quotient;
  const int64_t first_column = part.remainder * kTile;
  const int64_t columns = layout.group_outputs - first_column;
  const T* features = plan.features + group * layout.group_inputs;

  TileProduct<T> product;
  TileLoader<T, true> inputs;
  TileLoader<T, kTransposed> weights;
  for (int m = 0; m < tiled.masks_in_strip(); ++m) {
    // `taps` has a bit for each tap that is still to be loaded.
    const uint32_t* masks = tiled.Masks(tile) + m * kStrips + first_row / kStripRows;
    uint32_t taps = 0;
    for (int s = 0; s < kTile / kStripRows; ++s) taps |= masks[s];
    taps &= LowBits(int(layout.taps) - m * kTapsInMask);

    // Loads the next channels of the lowest tap, from `depth` on, and returns how many there are.
    int64_t depth = 0;
    const auto load = [&] {
      if (taps == 0) return 0;
      const int64_t tap = m * kTapsInMask + __ffs(taps) - 1;
      const int64_t left = layout.group_inputs - depth;
      inputs.Load(left, [&](int r) {
        const uint32_t row = tiled.Entries(tile)[tap * kTileRows + EntryPlace(first_row + r)];
        return row < plan.input_rows ? features + row * layout.inputs() + depth : nullptr;
      });
      const T* matrix = plan.kernel + layout.Start(tap, group) + depth * layout.input_step() +
                        first_column * layout.output_step();
      weights.Load(kTransposed ? left : columns, [&](int r) {
        return r < (kTransposed ? columns : left)
                   ? matrix + r * (kTransposed ? layout.inputs() : layout.outputs())
                   : nullptr;
      });
      depth += kDepth<T>;
      if (depth >= layout.group_inputs) {
        depth = 0;
        taps &= taps - 1;  // Clears the lowest bit.
      }
      return int(Min(left, kDepth<T>));
    };
    int loaded = load();
    for (int buffer = 0; loaded > 0; buffer ^= 1) {
      inputs.Store(memory.buffers[buffer].left);
      weights.Store(memory.buffers[buffer].right);
      __syncthreads();  // The tiles are whole.
      const int stored = loaded;
      loaded = load();
      product.Add(memory.buffers[buffer], stored);
    }
    __syncthreads();
  }

  product.Store(memory.result, memory.kResultPitch);
  __syncthreads();
  const int column = threadIdx.x % kTile;
  if (column >= columns) return;
  const int64_t channel = group * layout.group_outputs + first_column + column;
  const ChannelTerms<RealOf<T>> terms = plan.epilogue.TermsOf(channel);
  for (int r = threadIdx.x / kTile; r < kTile; r += kTileThreads / kTile) {
    const uint32_t row = tiled.Rows(tile)[first_row + r];
    if (row >= tiled.outputs) continue;
    plan.epilogue.Store(row * layout.outputs() + channel,
                        memory.result[r * memory.kResultPitch + column], terms);
  }
}

}  // namespace

void PlainConv(Device& device, const SparseConvArgs& args, TiledTable tiled) {
  const KernelLayout& layout = args.layout;
  const int64_t blocks =
      CeilDiv(tiled.outputs, kTile) * layout.groups * CeilDiv(layout.group_outputs, kTile);
  WithType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const PlainConvPlan<T> plan{tiled,
                                args.table.inputs,
                                layout,
                                static_cast<const T*>(args.features),
                                static_cast<const T*>(args.kernel),
                                Epilogue<T>(device, args)};
    const auto kernel = layout.transposed ? PlainConvolve<T, true> : PlainConvolve<T, false>;
    Launch(device, kernel, blocks, kTileThreads, plan);
  });
}

}  // namespace tfso::gpu
