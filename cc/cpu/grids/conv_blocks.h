// The outer loop of a convolution, for any type of product. A thread owns a block of output rows,
// and adds one tap after another into it. Every output is therefore summed in the same order,
// however the rows are cut into blocks.
#pragma once

#include "cc/cpu/grids/conv_plan.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/batch_norm.h"

namespace tfso::cpu {

template <class Real>
class ConvBlocks {
 public:
  // Of `args`, it reads the table, and what concerns the output: its dtype, `then` and `residual`.
  ConvBlocks(Device& device, const SparseConvArgs& args, const ConvPlan& plan,
             int64_t input_row_bytes)
      : device_(device),
        args_(args),
        plan_(plan),
        stride_(plan.output_stride),
        block_rows_(BlockRows(args.table.outputs, stride_ * sizeof(Real) + input_row_bytes)),
        terms_(args.then ? TermsOf(*args.then) : ColumnTerms<Real>{}),
        residual_(args.residual ? PaddedRows(args.dtype, args.residual, args.table.outputs)
                                : nullptr) {}

  // Rows of output channels, each laid out as a row of sums is.
  const Real* PaddedRows(DType dtype, const void* values, int64_t rows = 1) const {
    return Padded<Real>(device_, dtype, values, rows * plan_.groups, plan_.columns, plan_.width);
  }

  int64_t block_rows() const { return block_rows_; }
  int workers() const { return device_.Workers(CeilDiv(args_.table.outputs, block_rows_)); }

  // A block's sums start as the row `start`, or as zeros if that is null. They then pass through
  // `add_tap(tap, pairs, sums, worker)` for each tap, and through `finish(sums, first_row, rows)`.
  template <class AddTap, class Finish>
  void Run(const Real* start, AddTap&& add_tap, Finish&& finish) const {
    const Table& table = args_.table;
    const int64_t blocks = CeilDiv(table.outputs, block_rows_);
    const PairLists<Real> lists(device_, table, workers(), block_rows_);
    const bool is_in_place = args_.dtype == DTypeOf<Real>() && plan_.width == plan_.columns;
    Real* buffers = is_in_place ? nullptr : device_.Scratch<Real>(workers() * block_rows_, stride_);

    device_.ParallelFor(blocks, [&](int64_t block, int worker) {
      const int64_t first = block * block_rows_;
      const int64_t rows = Min(block_rows_, table.outputs - first);
      Real* sums = is_in_place ? static_cast<Real*>(args_.output) + first * stride_
                               : buffers + worker * block_rows_ * stride_;
      Start(start, sums, rows);
      lists.ForTaps(worker, 0, table.taps, first, rows,
                    [&](int64_t tap, Pairs pairs) { add_tap(tap, pairs, sums, worker); });
      finish(sums, first, rows);
      NormalizeAndStore(sums, first, rows);
    });
  }

  template <class AddTap>
  void Run(const Real* start, AddTap&& add_tap) const {
    Run(start, add_tap, [](Real*, int64_t, int64_t) {});
  }

  // For a small output that is summed in place. Threads share its columns instead of its rows, so
  // that each reads only a part of the weights, and has all of a tap's pairs to fill its tiles.
  // It calls `add_tap(tap, pairs, sums, first_column, columns)`, and then `finish` as above.
  template <class AddTap, class Finish>
  void RunByColumns(const Real* start, AddTap&& add_tap, Finish&& finish) const {
    const Table& table = args_.table;
    Real* sums = static_cast<Real*>(args_.output);
    const int64_t columns = RoundUp(CeilDiv(stride_, device_.threads()), kColumnStep);
    const int64_t parts = CeilDiv(stride_, columns);
    const PairLists<Real> lists(device_, table, device_.Workers(parts), table.outputs);
    Start(start, sums, table.outputs);
    device_.ParallelFor(parts, [&](int64_t part, int worker) {
      const int64_t first = part * columns;
      lists.ForTaps(worker, 0, table.taps, 0, table.outputs, [&](int64_t tap, Pairs pairs) {
        add_tap(tap, pairs, sums, first, Min(columns, stride_ - first));
      });
    });
    finish(sums, 0, table.outputs);
    NormalizeAndStore(sums, 0, table.outputs);
  }

  // Whether that would keep as many threads at work as `Run` does.
  bool HasColumnsForItsThreads() const { return stride_ / kColumnStep >= workers(); }

 private:
  // A cache line, so that threads share none. It is whole vectors in every instruction set.
  static constexpr int64_t kColumnStep = 64 / sizeof(Real);

  void Start(const Real* start, Real* sums, int64_t rows) const {
    if (start) {
      for (int64_t row = 0; row < rows; ++row) std::copy_n(start, stride_, sums + row * stride_);
    } else {
      std::fill_n(sums, rows * stride_, Real{0});
    }
  }

  // Large blocks fill the tiles and reuse each tap's weights, but every thread should get several.
  int64_t BlockRows(int64_t rows, int64_t row_bytes) const {
    const int threads = device_.threads();
    const int64_t fitting = Clamp(kBlockBytes / row_bytes, 384, 2048);
    // With few rows, each thread gets equally many blocks, so that none is left to finish alone.
    const int64_t each =
        Max(CeilDiv(rows, fitting * threads), Clamp(rows / (96 * threads), 1, threads > 4 ? 8 : 4));
    return RoundUp(Max(CeilDiv(rows, each * threads), 48), 8);
  }

  ColumnTerms<Real> TermsOf(const Normalization& norm) const {
    Real* factors = device_.Scratch<Real>(norm.channels);
    for (int64_t c = 0; c < norm.channels; ++c) {
      factors[c] = FactorOf(norm, c, static_cast<const Real*>(norm.variance)[c]);
    }
    const auto padded = [&](const void* vector) { return PaddedRows(DTypeOf<Real>(), vector); };
    return {padded(norm.mean), padded(factors), padded(norm.offset), Real(norm.negative_slope)};
  }

  void NormalizeAndStore(Real* sums, int64_t first, int64_t rows) const {
    if (args_.then) {
      const Real* added = residual_ ? residual_ + first * stride_ : nullptr;
      BatchNormLoops<Real>::Get().normalize(sums, rows, stride_, terms_, added, sums);
    }
    if (plan_.width == plan_.columns) {
      Write(args_.dtype, sums, rows * stride_, args_.output, first * stride_);
      return;
    }
    for (int64_t part = 0; part < rows * plan_.groups; ++part) {
      Write(args_.dtype, sums + part * plan_.width, plan_.columns, args_.output,
            (first * plan_.groups + part) * plan_.columns);
    }
  }

  Device& device_;
  const SparseConvArgs args_;
  const ConvPlan plan_;
  const int64_t stride_;  // From one row of sums to the next.
  const int64_t block_rows_;
  const ColumnTerms<Real> terms_;
  const Real* const residual_;
};

}  // namespace tfso::cpu
