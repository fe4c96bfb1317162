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
// Each slice reads all of the gradient's rows again, which fewer channels or products cannot repay.
constexpr int64_t kLeastSliceChannels = 16;
constexpr double kLeastSliceProducts = 4 << 20;

// Keeps the rounding error of a chunk's sums from growing with its rows. Whenever a tap has summed
// another `run` pairs, its sums move to float64 totals and start again from zero.
template <class Real>
class TapTotals {
 public:
  // Each tap has `size` sums, which start `step` after the previous tap's, and are cleared here.
  // `totals` is [taps, size], and need not be initialised.
  TapTotals(Real* sums, int64_t step, double* totals, int64_t taps, int64_t size, int64_t run)
      : sums_(sums), totals_(totals), step_(step), size_(size), run_(run), pairs_(taps) {
    for (int64_t tap = 0; tap < taps; ++tap) std::fill_n(sums + tap * step, size, Real{0});
  }

  // Call it after adding so many pairs to a tap's sums.
  void Count(int64_t tap, int64_t pairs) {
    const int64_t runs_before = pairs_[tap] / run_;
    pairs_[tap] += pairs;
    if (pairs_[tap] / run_ == runs_before) return;
    Real* sums = sums_ + tap * step_;
    double* totals = totals_ + tap * size_;
    if (runs_before == 0) std::fill_n(totals, size_, 0.0);
    for (int64_t i = 0; i < size_; ++i) totals[i] += sums[i];
    std::fill_n(sums, size_, Real{0});
  }

  // Adds the totals back into the sums.
  void Finish() const {
    for (int64_t tap = 0; tap < int64_t(pairs_.size()); ++tap) {
      if (pairs_[tap] < run_) continue;
      Real* sums = sums_ + tap * step_;
      for (int64_t i = 0; i < size_; ++i) sums[i] = Real(totals_[tap * size_ + i] + sums[i]);
    }
  }

 private:
  Real* const sums_;
  double* const totals_;
  const int64_t step_, size_;
  const int64_t run_;
  std::vector<int64_t> pairs_;
};

// Adds the chunks' copies in order, and stores the sum in the kernel's own layout.
template <class Real>
void AddCopies(Device& device, const KernelGradArgs& args, const ConvPlan& plan, int64_t chunks,
               Real* copies) {
  const KernelLayout& layout = args.layout;
  const int64_t rows = layout.taps * plan.groups * plan.depth;
  Real* result = args.dtype == DTypeOf<Real>()
                     ? static_cast<Real*>(args.kernel_grad)
                     : device.Scratch<Real>(layout.taps, layout.tap_size());
  // Whole cache lines of a transposed kernel's columns go to one task.
  const int64_t grain = RoundUp(StreamGrain(chunks * plan.width * sizeof(Real)), 16);
  device.ParallelRanges(rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t chunk = 1; chunk < chunks; ++chunk) {
      const Real* copy = copies + chunk * rows * plan.width;
      for (int64_t i = begin * plan.width; i < end * plan.width; ++i) copies[i] += copy[i];
    }
    for (int64_t row = begin; row < end; ++row) {
      const int64_t matrix = row / plan.depth;
      const Real* from = copies + row * plan.width;
      Real* to = result + layout.Start(matrix / plan.groups, matrix % plan.groups) +
                 row % plan.depth * plan.depth_step;
      for (int64_t c = 0; c < plan.columns; ++c) to[c * plan.column_step] = from[c];
    }
  });
  if (result == args.kernel_grad) return;
  device.ParallelRanges(layout.taps * layout.tap_size(), StreamGrain(sizeof(Real)),
                        [&](int64_t begin, int64_t end) {
                          Write(args.dtype, result + begin, end - begin, args.kernel_grad, begin);
                        });
}

// How many slices of input channels to cut each of so many tasks into, to give every thread work.
int64_t CountSlices(const Device& device, const Table& table, const ConvPlan& plan, int64_t tasks) {
  if (plan.groups > 1 || tasks >= 4 * device.threads()) return 1;
  const double products = double(table.outputs) * table.taps * plan.matrix_size() / tasks;
  const int64_t most =
      Min(plan.depth / kLeastSliceChannels, int64_t(std::min(products / kLeastSliceProducts, 1e3)));
  // The fewest slices with which the last round of tasks leaves the fewest threads idle.
  const auto rounds_with = [&](int64_t slices) {
    return double(CeilDiv(tasks * slices, device.threads())) / slices;
  };
  int64_t best = 1;
  for (int64_t slices = 2; slices <= Min(most, device.threads()); ++slices) {
    if (rounds_with(slices) < 0.9 * rounds_with(best)) best = slices;
  }
  return best;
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
  // A task is one chunk, a band of taps and a slice of the input channels. No sum spans two taps or
  // channels, so the numbers of bands and slices may depend on the threads without changing a bit.
  // Bands are unequal, since the centre tap has every row, and many threads need more to even out.
  const int64_t tasks_of_thread = device.threads() > 4 ? 10 : 4;
  const int64_t bands = Min(table.taps, CeilDiv(tasks_of_thread * device.threads(), chunks));
  const int64_t slices = CountSlices(device, table, plan, chunks * bands);
  Real* copies = device.Scratch<Real>(chunks * table.taps, tap_size);
  const int workers = device.Workers(chunks * bands * slices);
  const PairLists<Real> lists(device, table, workers, block_rows);
  // Either run is at most about 200 additions, since the inner loops add a batch of pairs at once.
  const int64_t run = plan.depthwise ? 1024 : 8192;
  const int64_t totals_size = chunk_rows < run ? 0 : CeilDiv(table.taps, bands) * tap_size;
  double* all_totals = device.Scratch<double>(workers, totals_size);

  device.ParallelFor(chunks * bands * slices, [&](int64_t task, int worker) {
    const int64_t chunk = task / slices / bands;
    const int64_t band = task / slices % bands;
    const int64_t slice = task % slices;
    const int64_t first_tap = table.taps * band / bands;
    const int64_t end_tap = table.taps * (band + 1) / bands;
    const int64_t channel = plan.depth * slice / slices;
    const int64_t depth = plan.depth * (slice + 1) / slices - channel;
    Real* const sums = copies + (chunk * table.taps + first_tap) * tap_size + channel * plan.width;
    TapTotals<Real> totals(sums, tap_size, all_totals + worker * totals_size, end_tap - first_tap,
                           plan.groups * depth * plan.width, run);

    const int64_t end = Min(table.outputs, (chunk + 1) * chunk_rows);
    for (int64_t first = chunk * chunk_rows; first < end; first += block_rows) {
      const Real* block = grad + first * stride;
      const auto add_tap = [&](int64_t tap, Pairs pairs) {
        for (int64_t group = 0; group < plan.groups; ++group) {
          Real* matrix = sums + (tap - first_tap) * tap_size + group * plan.matrix_size();
          if (plan.depthwise) {
            simd.correlate_depthwise(pairs, features, block, plan.width, matrix);
          } else {
            simd.correlate(pairs, {features + group * plan.depth + channel, plan.input_stride},
                           {block + group * plan.width, stride}, depth, plan.width, matrix);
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
