// A thread owns a block of output rows, and adds one tap after another into it. Every output is
// therefore summed in the same order, however the rows are cut into blocks.
#include "cc/core/grids/sparse_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/conv_plan.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/batch_norm.h"

namespace tfso::cpu {
namespace {

// Large blocks fill the tiles and reuse each tap's weights, but every thread should get several.
int64_t BlockRows(int64_t rows, int64_t row_bytes, int threads) {
  const int64_t fitting = Clamp(kBlockBytes / row_bytes, 384, 2048);
  const int64_t blocks = RoundUp(Max(CeilDiv(rows, fitting), 4 * threads), threads);
  return RoundUp(Max(CeilDiv(rows, blocks), 96), 16);
}

template <class Real>
const Real* PackKernel(Device& device, const SparseConvArgs& args, const ConvPlan& plan) {
  const KernelLayout& layout = args.layout;
  const Real* kernel = Padded<Real>(device, args.dtype, args.kernel, layout.taps, layout.tap_size(),
                                    layout.tap_size());
  const int64_t matrices = layout.taps * plan.groups;
  Real* packed = device.Scratch<Real>(matrices, plan.matrix_size());
  device.ParallelRanges(matrices, StreamGrain(4 * sizeof(Real) * plan.matrix_size()),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t m = begin; m < end; ++m) {
                            ConvLoops<Real>::Get().pack(
                                kernel + layout.Start(m / plan.groups, m % plan.groups),
                                plan.depth_step, plan.column_step, plan.depth, plan.columns,
                                packed + m * plan.matrix_size());
                          }
                        });
  return packed;
}

// Batch norm's vectors, laid out as a padded output row is.
template <class Real>
ColumnTerms<Real> TermsOf(Device& device, const Normalization& norm, const ConvPlan& plan) {
  Real* factors = device.Scratch<Real>(norm.channels);
  for (int64_t c = 0; c < norm.channels; ++c) {
    factors[c] = FactorOf(norm, c, static_cast<const Real*>(norm.variance)[c]);
  }
  const auto padded = [&](const void* vector) {
    return Padded<Real>(device, DTypeOf<Real>(), vector, plan.groups, plan.columns, plan.width);
  };
  return {padded(norm.mean), padded(factors), padded(norm.offset), Real(norm.negative_slope)};
}

template <class Real>
void Convolve(Device& device, const SparseConvArgs& args) {
  const ConvLoops<Real>& simd = ConvLoops<Real>::Get();
  const Table& table = args.table;
  const ConvPlan plan(args.layout, simd.lanes);
  const int64_t stride = plan.output_stride;
  const Real* features = Padded<Real>(device, args.dtype, args.features, table.inputs,
                                      args.layout.inputs(), plan.input_stride);
  const Real* bias =
      args.bias ? Padded<Real>(device, args.dtype, args.bias, plan.groups, plan.columns, plan.width)
                : nullptr;
  const Real* packed = PackKernel<Real>(device, args, plan);
  const ColumnTerms<Real> terms =
      args.then ? TermsOf<Real>(device, *args.then, plan) : ColumnTerms<Real>{};
  const Real* residual = args.residual
                             ? Padded<Real>(device, args.dtype, args.residual,
                                            table.outputs * plan.groups, plan.columns, plan.width)
                             : nullptr;

  const int64_t block_rows =
      BlockRows(table.outputs, (stride + plan.input_stride) * sizeof(Real), device.threads());
  const int64_t blocks = CeilDiv(table.outputs, block_rows);
  const PairLists<Real> lists(device, table, device.Workers(blocks), block_rows);
  Real* buffers = device.Scratch<Real>(device.Workers(blocks) * block_rows, stride);

  device.ParallelFor(blocks, [&](int64_t block, int worker) {
    const int64_t first = block * block_rows;
    const int64_t rows = Min(block_rows, table.outputs - first);
    const bool padded = plan.width != plan.columns;
    Real* sums = buffers + worker * block_rows * stride;
    if (!padded) sums = Destination(args.dtype, args.output, first * stride, sums);
    if (bias) {
      for (int64_t row = 0; row < rows; ++row) std::copy_n(bias, stride, sums + row * stride);
    } else {
      std::fill_n(sums, rows * stride, Real{0});
    }

    lists.ForTaps(worker, 0, table.taps, first, rows, [&](int64_t tap, Pairs pairs) {
      for (int64_t group = 0; group < plan.groups; ++group) {
        const Real* matrix = packed + (tap * plan.groups + group) * plan.matrix_size();
        if (plan.depthwise) {
          simd.accumulate_depthwise(pairs, features, matrix, plan.width, sums);
        } else {
          simd.accumulate(pairs, {features + group * plan.depth, plan.input_stride}, matrix,
                          plan.depth, plan.width, {sums + group * plan.width, stride});
        }
      }
    });

    if (args.then) {
      const Real* added = residual ? residual + first * stride : nullptr;
      BatchNormLoops<Real>::Get().normalize(sums, rows, stride, terms, added, sums);
    }
    if (!padded) return Write(args.dtype, sums, rows * stride, args.output, first * stride);
    for (int64_t part = 0; part < rows * plan.groups; ++part) {
      Write(args.dtype, sums + part * plan.width, plan.columns, args.output,
            (first * plan.groups + part) * plan.columns);
    }
  });
}

}  // namespace

void SparseConv(Device& device, const SparseConvArgs& args) {
  if (args.table.outputs == 0) return;
  WithReal(args.dtype, [&](auto real) { Convolve<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
