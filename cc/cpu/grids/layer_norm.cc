#include "cc/core/grids/layer_norm.h"

#include <vector>

#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/layer_norm.h"

namespace tfso::cpu {
namespace {

// Cuts the rows into chunks, which are the tasks, and those into blocks that fit the first-level
// cache. Both follow from the sizes alone, so the threads do not affect a sum over rows.
template <class Real>
class Blocks {
 public:
  struct Block {
    RowBlock<Real> rows;
    int64_t chunk, start, size;  // `start` and `size` count values.
    // Memory of the worker's own. The first two hold a block each, and `rows.x` may lie in the
    // first. `sums` is [2, channels].
    Real *first_buffer, *second_buffer, *sums;
  };

  Blocks(Device& device, const RowNormalization& norm)
      : device_(device),
        norm_(norm),
        block_rows_(Clamp(kBlockValues / norm.channels, 1, kMostRowsToNormalize)),
        chunk_rows_(block_rows_ * Max(8, CeilDiv(norm.rows, block_rows_ * kMostChunks))) {}

  int64_t chunks() const { return CeilDiv(norm_.rows, chunk_rows_); }

  template <class Body>
  void Run(Body&& body) const {
    const int64_t channels = norm_.channels, most = block_rows_ * channels;
    const int64_t own_values = RoundUp(2 * most + 2 * channels, 16);  // Whole cache lines.
    Real* memory = device_.Scratch<Real>(device_.Workers(chunks()), own_values);
    device_.ParallelFor(chunks(), [&](int64_t chunk, int worker) {
      Real* own = memory + worker * own_values;
      const int64_t end = Min(norm_.rows, (chunk + 1) * chunk_rows_);
      for (int64_t row = chunk * chunk_rows_; row < end; row += block_rows_) {
        const int64_t count = Min(block_rows_, end - row);
        const int64_t start = row * channels, size = count * channels;
        const RowBlock<Real> rows{Read(norm_.dtype, norm_.x, start, size, own), count, channels,
                                  static_cast<const Real*>(norm_.scale), Real(norm_.epsilon)};
        body(Block{rows, chunk, start, size, own, own + most, own + 2 * most});
      }
    });
  }

 private:
  static constexpr int64_t kBlockValues = 2048;
  static constexpr int64_t kMostChunks = 256;

  Device& device_;
  const RowNormalization norm_;
  const int64_t block_rows_, chunk_rows_;
};

template <class Real>
void Forward(Device& device, const RowNormalization& norm, const Real* offset, void* output) {
  Blocks<Real>(device, norm).Run([&](const auto& block) {
    Real* result = Destination(norm.dtype, output, block.start, block.first_buffer);
    LayerNormLoops<Real>::Get().forward(block.rows, offset, result);
    Write(norm.dtype, result, block.size, output, block.start);
  });
}

template <class Real>
void Backward(Device& device, const LayerNormGradArgs& args) {
  const DType dtype = args.norm.dtype;
  const int64_t channels = args.norm.channels;
  const Blocks<Real> blocks(device, args.norm);
  double* chunk_sums = device.Scratch<double>(blocks.chunks(), 2 * channels);
  std::fill_n(chunk_sums, blocks.chunks() * 2 * channels, 0.0);
  blocks.Run([&](const auto& block) {
    const Real* grad = Read(dtype, args.grad, block.start, block.size, block.second_buffer);
    Real* x_grad = Destination(dtype, args.x_grad, block.start, block.first_buffer);
    LayerNormLoops<Real>::Get().backward(block.rows, grad, x_grad, block.sums);
    Write(dtype, x_grad, block.size, args.x_grad, block.start);
    double* sums = chunk_sums + block.chunk * 2 * channels;
    for (int64_t i = 0; i < 2 * channels; ++i) sums[i] += block.sums[i];
  });

  std::vector<double> totals(2 * channels);
  for (int64_t chunk = 0; chunk < blocks.chunks(); ++chunk) {
    for (int64_t i = 0; i < 2 * channels; ++i) totals[i] += chunk_sums[chunk * 2 * channels + i];
  }
  std::copy_n(totals.begin(), channels, static_cast<Real*>(args.scale_grad));
  std::copy_n(totals.begin() + channels, channels, static_cast<Real*>(args.offset_grad));
}

}  // namespace

void LayerNorm(Device& device, const RowNormalization& norm, const void* offset, void* output) {
  WithReal(norm.dtype, [&](auto real) {
    Forward(device, norm, static_cast<const decltype(real)*>(offset), output);
  });
}

void LayerNormGrad(Device& device, const LayerNormGradArgs& args) {
  WithReal(args.norm.dtype, [&](auto real) { Backward<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
