// The output rows are cut into chunks by their count alone. Each chunk sums its own copy of the
// gradient, and the copies are added in order, so the threads cannot change a bit.
#include "cc/cpu/simd/kernel_grad.h"
#include "cc/core/grids/sparse_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/conv_plan.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

// Clearing and adding a chunk's copy costs about as much as 3 * taps rows do. With this many rows
// for each tap, that is under 1% of the chunk's work.
constexpr int64_t kChunkRowsPerTap = 384;
constexpr int64_t kMaxChunks = 64;

// Keeps the rounding error of a chunk's sums from growing with its rows. Whenever a tap has summed
// another `run` pairs, its sums move to float64 totals and start again from zero.
template <class Real>
class TapTotals {
 public:
  // `sums` and `totals` are [taps, tap_size]. `totals` need not be initialised.
  TapTotals(Real* sums, double* totals, int64_t taps, int64_t tap_size, int64_t run)
      : sums_(sums), totals_(totals), tap_size_(tap_size), run_(run), pairs_(taps) {}

  // Call it after adding so many pairs to a tap's sums.
  void Count(int64_t tap, int64_t pairs) {
    const int64_t runs_before = pairs_[tap] / run_;
    pairs_[tap] += pairs;
    if (pairs_[tap] / run_ == runs_before) return;
    Real* sums = sums_ + tap * tap_size_;
    double* totals = totals_ + tap * tap_size_;
    if (runs_before == 0) std::fill_n(totals, tap_size_, 0.0);
    for (int64_t i = 0; i < tap_size_; ++i) totals[i] += sums[i];
    std::fill_n(sums, tap_size_, Real{0});
  }

  // Adds the totals back into the sums.
  void Finish() const {
    for (int64_t tap = 0; tap < int64_t(pairs_.size()); ++tap) {
      if (pairs_[tap] < run_) continue;
      for (int64_t i = tap * tap_size_; i < (tap + 1) * tap_size_; ++i) {
        sums_[i] = Real(totals_[i] + sums_[i]);
      }
    }
  }

 private:
  Real* const sums_;
  double* const totals_;
  const int64_t tap_size_;
  const int64_t run_;
  std::vector<int64_t> pairs_;
};

// Adds the chunks' copies in order, and stores the sum in the kernel's own layout.
template <class Real>
void AddCopies(Device& device, const KernelGradArgs& args, const ConvPlan& plan, int64_t chunks,
               Real* copies) {
  const KernelLayout& layout = args.layout;
  const int64_t tap_size = plan.groups * plan.matrix_size();
  const int64_t copy_size = layout.taps * tap_size;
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
            for (int64_t k = 0; k < plan.depth; ++k) {
              const Real* from = total + (group * plan.depth + k) * plan.width;
              Real* row = result + layout.Start(tap, group) + k * plan.depth_step;
              for (int64_t c = 0; c < plan.columns; ++c) row[c * plan.column_step] = from[c];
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
  const int64_t stride = plan.output_stride;
  const int64_t tap_size = plan.groups * plan.matrix_size();
  const Real* features = Padded<Real>(device, args.dtype, args.features, table.inputs,
                                      args.layout.inputs(), plan.input_stride);
  const Real* grad = Padded<Real>(device, args.dtype, args.grad, table.outputs * plan.groups,
                                  plan.columns, plan.width);

  const int64_t chunks =
      Clamp(table.outputs / Max(2048, kChunkRowsPerTap * table.taps), 1, kMaxChunks);
  const int64_t chunk_rows = CeilDiv(table.outputs, chunks);
  const int64_t block_rows =
      Clamp(kBlockBytes / ((stride + plan.input_stride) * sizeof(Real)), 512, 2048);
  // A task is one chunk and a band of taps. No sum spans two taps, so the number of bands may
  // depend on the threads without changing a bit.
  const int64_t bands = Min(table.taps, CeilDiv(4 * device.threads(), chunks));
  Real* copies = device.Scratch<Real>(chunks * table.taps, tap_size);
  const int workers = device.Workers(chunks * bands);
  const PairLists<Real> lists(device, table, workers, block_rows);
  // Either run is at most about 200 additions, since the inner loops add a batch of pairs at once.
  const int64_t run = plan.depthwise ? 1024 : 8192;
  const int64_t totals_size = chunk_rows < run ? 0 : CeilDiv(table.taps, bands) * tap_size;
  double* all_totals = device.Scratch<double>(workers, totals_size);

  device.ParallelFor(chunks * bands, [&](int64_t task, int worker) {
    const int64_t chunk = task / bands;
    const int64_t band = task % bands;
    const int64_t first_tap = table.taps * band / bands;
    const int64_t end_tap = table.taps * (band + 1) / bands;
    Real* const sums = copies + (chunk * table.taps + first_tap) * tap_size;
    std::fill_n(sums, (end_tap - first_tap) * tap_size, Real{0});
    TapTotals<Real> totals(sums, all_totals + worker * totals_size, end_tap - first_tap, tap_size,
                           run);

    const int64_t end = Min(table.outputs, (chunk + 1) * chunk_rows);
    for (int64_t first = chunk * chunk_rows; first < end; first += block_rows) {
      const Real* block = grad + first * stride;
      const auto add_tap = [&](int64_t tap, Pairs pairs) {
        for (int64_t group = 0; group < plan.groups; ++group) {
          Real* matrix = sums + (tap - first_tap) * tap_size + group * plan.matrix_size();
          if (plan.depthwise) {
            simd.correlate_depthwise(pairs, features, block, plan.width, matrix);
          } else {
            simd.correlate(pairs, {features + group * plan.depth, plan.input_stride},
                           {block + group * plan.width, stride}, plan.depth, plan.width, matrix);
          }
        }
        totals.Count(tap - first_tap, pairs.count);
      };
      lists.ForTaps(worker, first_tap, end_tap, first, Min(block_rows, end - first), add_tap);
    }
    totals.Finish();
  });
  AddCopies(device, args, plan, chunks, copies);
}

}  // namespace

void KernelGrad(Device& device, const KernelGradArgs& args) {
  WithReal(args.dtype, [&](auto real) { Correlate<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
