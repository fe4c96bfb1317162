// An implicit GEMM. A block owns kTile output rows, taken in the table's order, by kTile
// channels of one group. It gathers input rows straight into its tiles, and skips every tap that
// none of its rows has.
#include "cc/core/grids/sparse_conv.h"
#include "gpu/grids/multiply.cuh"

namespace tfso::gpu {
namespace {

// The taps are looked at this many at a time: one bit of a word each.
constexpr int kTapsAtOnce = 32;

template <class T, bool kMma, bool kTransposed>
__global__ void __launch_bounds__(kTileThreads, kLeastResidentBlocks)
    Convolve(SparseConvArgs args) {
  __shared__ TileMemory<T, true, kTransposed> memory;
  __shared__ uint32_t output_rows[kTile];
  __shared__ uint32_t input_rows[kTapsAtOnce][kTile];
  __shared__ uint32_t present_taps;
  const Table& table = args.table;
  const KernelLayout& layout = args.layout;
  const int64_t across = CeilDiv(layout.group_outputs, kTile);
  const Division block(blockIdx.x, layout.groups * across);
  const Division part(block.remainder, across);
  const int64_t group = part.quotient;
  const int64_t first_column = part.remainder * kTile;
  const int64_t columns = layout.group_outputs - first_column;
  const T* features = static_cast<const T*>(args.features) + group * layout.group_inputs;

  if (threadIdx.x < kTile) {
    const int64_t place = block.quotient * kTile + threadIdx.x;
    uint32_t row = kAbsent;
    if (place < table.outputs) row = args.order ? args.order[place] : uint32_t(place);
    output_rows[threadIdx.x] = row < table.outputs ? row : kAbsent;
  }

  Product<T, kMma> product;
  TileLoader<T, true> inputs;
  TileLoader<T, kTransposed> weights;
  for (int64_t first_tap = 0; first_tap < table.taps; first_tap += kTapsAtOnce) {
    if (threadIdx.x == 0) present_taps = 0;
    __syncthreads();
    uint32_t found = 0;
    for (int i = threadIdx.x; i < Min(kTapsAtOnce, table.taps - first_tap) * kTile;
         i += kTileThreads) {
      const uint32_t row = output_rows[i % kTile];
      const uint32_t entry =
          row == kAbsent ? kAbsent : table.entries[(first_tap + i / kTile) * table.outputs + row];
      input_rows[i / kTile][i % kTile] = entry;
      if (entry < table.inputs) found |= 1u << (i / kTile);
    }
    atomicOr(&present_taps, found);
    __syncthreads();

    // `taps` has a bit for each tap that is still to be loaded. `load` takes the next kDepth<T>
    // input
    // channels of the lowest, from channel `depth` on.
    uint32_t taps = present_taps;
    int64_t depth = 0;
    const auto load = [&] {
      const int tap = __ffs(taps) - 1;
      const int64_t left = layout.group_inputs - depth;
      inputs.Load(left, [&](int r) {
        const uint32_t row = input_rows[tap][r];
        return row < table.inputs ? features + row * layout.inputs() + depth : nullptr;
      });
      const T* matrix = static_cast<const T*>(args.kernel) + layout.Start(first_tap + tap, group) +
                        depth * layout.input_step() + first_column * layout.output_step();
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
    };
    bool loaded = taps != 0;
    if (loaded) load();
    for (int buffer = 0; loaded; buffer ^= 1) {
      inputs.Store(memory.buffers[buffer].left);
      weights.Store(memory.buffers[buffer].right);
      __syncthreads();  // The tiles are whole.
      loaded = taps != 0;
      if (loaded) load();
      product.Add(memory.buffers[buffer]);
    }
    __syncthreads();
  }

  product.Store(memory.result, memory.kResultPitch);
  __syncthreads();
  const int column = threadIdx.x % kTile;
  if (column >= columns) return;
  const int64_t channel = group * layout.group_outputs + first_column + column;
  const RealOf<T> bias = args.bias ? RealOf<T>(static_cast<const T*>(args.bias)[channel]) : 0;
  for (int r = threadIdx.x / kTile; r < kTile; r += kTileThreads / kTile) {
    if (output_rows[r] == kAbsent) continue;
    static_cast<T*>(args.output)[output_rows[r] * layout.outputs() + channel] =
        T(memory.result[r * memory.kResultPitch + column] + bias);
  }
}

template <class T, bool kTransposed>
void LaunchTiles(Device& device, const SparseConvArgs& args) {
  const auto fast = Convolve<T, kHasMma<T>, kTransposed>;
  const auto exact = Convolve<T, false, kTransposed>;
  const int64_t blocks = CeilDiv(args.table.outputs, kTile) * args.layout.groups *
                         CeilDiv(args.layout.group_outputs, kTile);
  // `order` is not checked. A bad one may leave rows out, and those must not show old memory.
  if (args.order) device.Zero(args.output, args.table.outputs * args.layout.outputs() * sizeof(T));
  Launch(device, UsesTensorCores<T>(device, fast) ? fast : exact, blocks, kTileThreads, args);
}

template <class T, class Real = RealOf<T>>
void Depthwise(Device& device, SparseConvArgs args) {
  const int64_t channels = args.layout.groups;
  ForEach(device, args.table.outputs * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    Real sum = args.bias ? Real(static_cast<const T*>(args.bias)[at.remainder]) : 0;
    for (int64_t tap = 0; tap < args.table.taps; ++tap) {
      const uint32_t row = args.table.entries[tap * args.table.outputs + at.quotient];
      if (row >= args.table.inputs) continue;
      sum =
          fma(Real(static_cast<const T*>(args.features)[row * channels + at.remainder]),
              Real(static_cast<const T*>(args.kernel)[args.layout.Start(tap, at.remainder)]), sum);
    }
    static_cast<T*>(args.output)[i] = T(sum);
  });
}

}  // namespace

void SparseConv(Device& device, const SparseConvArgs& args) {
  if (args.table.outputs == 0) return;
  WithType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (args.layout.depthwise()) return Depthwise<T>(device, args);
    if (args.layout.transposed) return LaunchTiles<T, true>(device, args);
    LaunchTiles<T, false>(device, args);
  });
  if (!args.then) return;
  // BatchNorm also writes the statistics that it used, which nobody wants here.
  double* unused = device.Scratch<double>(2, args.then->channels);
  BatchNorm(device, {*args.then, args.output, unused, unused + args.then->channels});
}

}  // namespace tfso::gpu
