// The output rows are cut into chunks by their count alone. Each chunk sums its own copy of the
// gradient, and the copies are added in order, so the threads cannot change a bit.
#include "cc/cpu/simd/kernel_grad.h"
#include "cc/core/grids/sparse_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/conv_plan.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

// Clearing and adding one copy costs about as much as three rows for each tap.
constexpr int64_t kChunkRowsPerTap = 384;
constexpr int64_t kMaxChunks = 64;

template <class Real>
void AddCopies(Device& device, const KernelGradArgs& args, const ConvPlan& plan, int64_t chunks,
               Real* copies) {
  const KernelLayout& layout = args.layout;
  const int64_t tap_size = plan.groups * plan.matrix_size(), copy_size = layout.taps * tap_size;
  Real* result = args.dtype == DTypeOf<Real>()
                     ? static_cast<Real*>(args.kernel_grad)
                     : device.Scratch<Real>(layout.taps, layout.tap_size());
  device.ParallelRanges(
      layout.taps, StreamGrain(chunks * tap_size * sizeof(Real)), [&](int64_t begin, int64_t end) {
        for (int64_t tap = begin; tap < end; ++tap) {
          Real* total = copies + tap * tap_size;
          for (int64_t chunk = 1; chunk < chunks; ++chunk) {
            for (int64_t i = 0; i < tap_size; ++i) total[i] += total[chunk * copy_size + i];
          }
          for (int64_t group = 0; group < plan.groups; ++group) {
            for (int64_t k = 0; k < plan.depth; ++k, total += plan.width) {
              Real* row = result + layout.Start(tap, group) + k * plan.depth_step;
              for (int64_t c = 0; c < plan.columns; ++c) row[c * plan.column_step] = total[c];
            }
          }
          const int64_t start = layout.Start(tap, 0);
          Write(args.dtype, result + start, layout.tap_size(), args.kernel_grad, start);
        }
      });
}

template <class Real>
void Correlate(Device& device, const KernelGradArgs& args) {
  const KernelGradLoops<Real>& simd = KernelGradLoops<Real>::Get();
  const Table& table = args.table;
  const ConvPlan plan(args.layout, ConvLoops<Real>::Get().lanes);
  const int64_t stride = plan.output_stride, tap_size = plan.groups * plan.matrix_size();
  const Real* features = Padded<Real>(device, args.dtype, args.features, table.inputs,
                                      args.layout.inputs(), plan.input_stride);
  const Real* grad = Padded<Real>(device, args.dtype, args.grad, table.outputs * plan.groups,
                                  plan.columns, plan.width);

  const int64_t chunks =
      Clamp(table.outputs / Max(2048, kChunkRowsPerTap * table.taps), 1, kMaxChunks);
  const int64_t chunk_rows = CeilDiv(table.outputs, chunks);
  const int64_t block_rows =
      Clamp(kBlockBytes / ((stride + plan.input_stride) * sizeof(Real)), 512, 2048);
  // Taps are independent, so these bands may follow the thread count.
  const int64_t bands = Min(table.taps, CeilDiv(4 * device.threads(), chunks));
  Real* copies = device.Scratch<Real>(chunks * table.taps, tap_size);
  const PairLists<Real> lists(device, table, device.Workers(chunks * bands), block_rows);

  device.ParallelFor(chunks * bands, [&](int64_t task, int worker) {
    const int64_t chunk = task / bands, band = task % bands;
    const int64_t first_tap = table.taps * band / bands, end_tap = table.taps * (band + 1) / bands;
    Real* const sums = copies + (chunk * table.taps + first_tap) * tap_size;
    std::fill_n(sums, (end_tap - first_tap) * tap_size, Real{0});

    const int64_t end = Min(table.outputs, (chunk + 1) * chunk_rows);
    for (int64_t first = chunk * chunk_rows; first < end; first += block_rows) {
      const Real* block = grad + first * stride;
      lists.ForTaps(worker, first_tap, end_tap, first, Min(block_rows, end - first),
                    [&](int64_t tap, Pairs pairs) {
                      Real* matrix = sums + (tap - first_tap) * tap_size;
                      for (int64_t group = 0; group < plan.groups;
                           ++group, matrix += plan.matrix_size()) {
                        if (plan.depthwise) {
                          simd.correlate_depthwise(pairs, features, block, plan.width, matrix);
                        } else {
                          simd.correlate(pairs, {features + group * plan.depth, plan.input_stride},
                                         {block + group * plan.width, stride}, plan.depth,
                                         plan.width, matrix);
                        }
                      }
                    });
    }
  });
  AddCopies(device, args, plan, chunks, copies);
}

}  // namespace

void KernelGrad(Device& device, const KernelGradArgs& args) {
  WithReal(args.dtype, [&](auto real) { Correlate<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
