// A block sums one tile of one tap's matrix over a chunk of output rows. The chunks depend on the
// sizes alone, and a second kernel adds their copies in order.
#include "cc/core/grids/sparse_conv.h"
#include "cc/core/long_sum.h"
#include "gpu/grids/column_sums.cuh"
#include "gpu/grids/multiply.cuh"

namespace tfso::gpu {
namespace {

// Rows whose pairs a block lists at a time.
constexpr int kListRows = 1024;
// Enough to fill the largest GPU a few times over.
constexpr int64_t kWantedBlocks = 2048;

// The rows that one thread sums for a depthwise kernel. Longer runs would drift past 1e-5 in
// float32, and shorter ones need more scratch memory.
constexpr int64_t kDepthwiseRun = 256;

template <class Real>
struct GradPlan {
  KernelGradArgs args;
  int64_t chunk_rows, tiles_down, tiles_across;
  Real* copies;  // [chunks, the kernel]
};

// The pairs of one tap in up to kListRows rows, in row order.
struct PairList {
  uint32_t inputs[kListRows];
  uint16_t outputs[kListRows];
  int warp_counts[kTileThreads / 32];

  // Lists the entries below `limit`, and returns how many there are. Every thread of the block must
  // call it. Each warp counts its own by ballot, and writes them after those of the warps before
  // it.
  __device__ int Fill(const uint32_t* entries, int64_t rows, int64_t limit) {
    constexpr int kPerLane = kListRows / kTileThreads;
    const int warp = threadIdx.x / 32;
    const int lane = threadIdx.x % 32;
    uint32_t held[kPerLane], present[kPerLane];
    int own = 0;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kPerLane; ++i) {
      const int row = (warp * kPerLane + i) * 32 + lane;
      held[i] = row < rows ? entries[row] : kAbsent;
      present[i] = __ballot_sync(~0u, held[i] < limit);
      own += __popc(present[i]);
    }
    if (lane == 0) warp_counts[warp] = own;
    __syncthreads();
    int place = 0, total = 0;
    for (int w = 0; w < kTileThreads / 32; ++w) {
      if (w < warp) place += warp_counts[w];
      total += warp_counts[w];
    }
    TFSO_UNROLL_DEVICE for (int i = 0; i < kPerLane; ++i) {
      const int slot = place + __popc(present[i] & ((1u << lane) - 1));
      if (held[i] < limit) {
        inputs[slot] = held[i];
        outputs[slot] = uint16_t((warp * kPerLane + i) * 32 + lane);
      }
      place += __popc(present[i]);
    }
    __syncthreads();
    return total;
  }
};

template <class T, bool kMma>
__global__ void __launch_bounds__(kTileThreads, kLeastResidentBlocks)
    Correlate(GradPlan<RealOf<T>> plan) {
  __shared__ TileMemory<T, false, false> memory;
  __shared__ PairList pairs;
  const Table& table = plan.args.table;
  const KernelLayout& layout = plan.args.layout;
  // The block's number counts tiles across, tiles down, groups, taps and chunks, fastest first.
  const Division across(blockIdx.x, plan.tiles_across);
  const Division down(across.quotient, plan.tiles_down);
  const Division group(down.quotient, layout.groups);
  const Division tap(group.quotient, table.taps);
  const int64_t chunk = tap.quotient;
  const int64_t first_input = down.remainder * kTile;
  const int64_t first_output = across.remainder * kTile;
  const int64_t inputs = layout.group_inputs - first_input;
  const int64_t outputs = layout.group_outputs - first_output;
  const T* features = static_cast<const T*>(plan.args.features) +
                      group.remainder * layout.group_inputs + first_input;
  const T* grad =
      static_cast<const T*>(plan.args.grad) + group.remainder * layout.group_outputs + first_output;

  Product<T, kMma> product;
  TileLoader<T, false> left, right;
  const int64_t end = Min(table.outputs, (chunk + 1) * plan.chunk_rows);
  for (int64_t first = chunk * plan.chunk_rows; first < end; first += kListRows) {
    const int count = pairs.Fill(table.entries + tap.remainder * table.outputs + first, end - first,
                                 table.inputs);
    const auto load = [&](int start) {
      left.Load(inputs, [&](int r) {
        return start + r < count ? features + pairs.inputs[start + r] * layout.inputs() : nullptr;
      });
      right.Load(outputs, [&](int r) {
        return start + r < count ? grad + (first + pairs.outputs[start + r]) * layout.outputs()
                                 : nullptr;
      });
    };
    load(0);
    int buffer = 0;
    for (int start = 0; start < count; start += kDepth<T>) {
      left.Store(memory.buffers[buffer].left);
      right.Store(memory.buffers[buffer].right);
      __syncthreads();
      load(start + kDepth<T>);
      product.Add(memory.buffers[buffer]);
      buffer ^= 1;
    }
  }
  __syncthreads();

  product.Store(memory.result, memory.kResultPitch);
  __syncthreads();
  RealOf<T>* copy = plan.copies + chunk * table.taps * layout.tap_size() +
                    layout.Start(tap.remainder, group.remainder);
  for (int i = threadIdx.x; i < kTile * kTile; i += kTileThreads) {
    const int r = i / kTile;
    const int c = i % kTile;
    if (r >= inputs || c >= outputs) continue;
    copy[(first_input + r) * layout.input_step() + (first_output + c) * layout.output_step()] =
        memory.result[r * memory.kResultPitch + c];
  }
}

template <class T, class Real = RealOf<T>>
void Tiled(Device& device, const KernelGradArgs& args) {
  const KernelLayout& layout = args.layout;
  const int64_t down = CeilDiv(layout.group_inputs, kTile);
  const int64_t across = CeilDiv(layout.group_outputs, kTile);
  const int64_t tiles = layout.taps * layout.groups * down * across;
  const int64_t size = layout.taps * layout.tap_size();
  const int64_t chunk_rows =
      RoundUp(CeilDiv(args.table.outputs, CeilDiv(kWantedBlocks, tiles)), kListRows);
  const int64_t chunks = CeilDiv(args.table.outputs, chunk_rows);
  Real* copies = device.Scratch<Real>(chunks, size);
  const auto fast = Correlate<T, kHasMma<T>>;
  const auto exact = Correlate<T, false>;
  Launch(device, UsesTensorCores<T>(device, fast) ? fast : exact, chunks * tiles, kTileThreads,
         GradPlan<Real>{args, chunk_rows, down, across, copies});

  T* result = static_cast<T*>(args.kernel_grad);
  ForEach(device, size, [=] __device__(int64_t i) {
    LongSum<Real> sum;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) sum.Add(copies[chunk * size + i]);
    result[i] = T(sum.Total());
  });
}

template <class T, class Real = RealOf<T>>
void Depthwise(Device& device, KernelGradArgs args) {
  const int64_t channels = args.layout.groups;
  const int64_t size = args.table.taps * channels;
  const TwoTerms<double>* sums = ColumnSums<Real>(
      device, args.table.outputs, size, kDepthwiseRun, [=] __device__(int64_t row, int64_t column) {
        const Division at(column, channels);
        const uint32_t input = args.table.entries[at.quotient * args.table.outputs + row];
        if (input >= args.table.inputs) return TwoTerms<Real>{0, 0};
        return TwoTerms<Real>{
            Real(static_cast<const T*>(args.features)[input * channels + at.remainder]) *
                Real(static_cast<const T*>(args.grad)[row * channels + at.remainder]),
            0};
      });
  ForEach(device, size, [=] __device__(int64_t i) {
    static_cast<T*>(args.kernel_grad)[i] = T(Real(sums[i].first));
  });
}

}  // namespace

void KernelGrad(Device& device, const KernelGradArgs& args) {
  if (args.table.outputs == 0) {
    return device.Zero(args.kernel_grad,
                       args.layout.taps * args.layout.tap_size() * SizeOf(args.dtype));
  }
  WithType(args.dtype, [&](auto zero) {
    if (args.layout.depthwise()) {
      Depthwise<decltype(zero)>(device, args);
    } else {
      Tiled<decltype(zero)>(device, args);
    }
  });
}

}  // namespace tfso::gpu
