#include <numeric>
#include <vector>

#include "cc/core/grids/batch_norm.h"
#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/batch_norm.h"

namespace tfso::cpu {
namespace {

// Passes over a [rows, channels] tensor. Several rows are folded into one wide row of whole
// vectors, so that any channel count runs at full speed.
template <class Real>
class Passes {
 public:
  // One task's view of a part of the tensors. It has buffers for converting two of them.
  struct Block {
    DType dtype;
    int64_t offset, rows, width;
    Real* buffers;

    int64_t size() const { return rows * width; }
    // This block of `tensor`. If it must be converted, that goes into buffer `slot`, 0 or 1.
    const Real* In(int slot, const void* tensor) const {
      return Read(dtype, tensor, offset, size(), buffers + slot * size());
    }
    // Stores what `fill(y)` computes in this block of `tensor`. `y` may be the memory that was
    // read into slot 0.
    template <class Fill>
    void Out(void* tensor, Fill&& fill) const {
      Real* y = Destination(dtype, tensor, offset, buffers);
      fill(y);
      Write(dtype, y, size(), tensor, offset);
    }
  };

  Passes(Device& device, DType dtype, int64_t rows, int64_t channels)
      : device_(device),
        dtype_(dtype),
        channels_(channels),
        size_(rows * channels),
        width_(std::lcm(channels, int64_t{16})),
        block_(width_ * Max(16, 8192 / width_)),
        chunk_(block_ * Max(CeilDiv(48 << 10, block_), CeilDiv(size_, block_ * kMaxChunks))),
        chunks_(CeilDiv(size_, chunk_)),
        buffers_(device.Scratch<Real>(2 * device.Workers(chunks_), Min(block_, size_))) {}

  // `value(channel)` for each column of a wide row.
  template <class Value>
  std::vector<Real> Columns(Value&& value) const {
    std::vector<Real> columns(width_);
    for (int64_t c = 0; c < width_; ++c) {
      columns[c] = c < channels_ ? Real(value(c)) : columns[c - channels_];
    }
    return columns;
  }

  // Calls `body(block, chunk)` for every block.
  template <class Body>
  void Run(Body&& body) const {
    device_.ParallelFor(chunks_, [&](int64_t chunk, int worker) {
      const int64_t end = Min(size_, (chunk + 1) * chunk_);
      for (int64_t offset = chunk * chunk_; offset < end;) {
        const int64_t width = Min(width_, end - offset);
        const int64_t rows = Min(block_, end - offset) / width;
        body(Block{dtype_, offset, rows, width, buffers_ + 2 * worker * Min(block_, size_)}, chunk);
        offset += rows * width;
      }
    });
  }

  // Forms two sums over each channel. `add(block, sums)` adds a block's terms to `sums`, which is
  // [2, block.width]. The result is [2, channels]. Chunks depend on the sizes alone and are added
  // in order, so the threads do not affect it.
  template <class Add>
  std::vector<double> Sum(Add&& add) const {
    std::vector<double> partial(chunks_ * 2 * width_);
    std::vector<double> last(2 * width_);  // For the narrower row that the tensor may end in.
    std::vector<double> totals(2 * channels_);
    Run([&](const Block& block, int64_t chunk) {
      add(block, block.width == width_ ? &partial[chunk * 2 * width_] : last.data());
    });
    const auto fold = [&](const double* sums, int64_t width) {
      for (int half = 0; half < 2; ++half) {
        for (int64_t first = 0; first < width; first += channels_) {
          for (int64_t c = 0; c < channels_; ++c) {
            totals[half * channels_ + c] += sums[half * width + first + c];
          }
        }
      }
    };
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) fold(&partial[chunk * 2 * width_], width_);
    fold(last.data(), size_ % width_);
    return totals;
  }

 private:
  static constexpr int64_t kMaxChunks = 512;

  Device& device_;
  const DType dtype_;
  const int64_t channels_;
  const int64_t size_;   // The values in a tensor,
  const int64_t width_;  // in a wide row,
  const int64_t block_;  // in a block, which is converted at once,
  const int64_t chunk_;  // and in a chunk, which is one task.
  const int64_t chunks_;
  Real* const buffers_;
};

// Owns the vectors that a ColumnTerms points to.
template <class Real>
struct Terms {
  std::vector<Real> mean, factor, offset;
  Real negative_slope;

  Terms(const Passes<Real>& passes, const Normalization& norm, const void* means,
        const void* variances)
      : mean(passes.Columns([&](int64_t c) { return At(means, c); })),
        factor(
            passes.Columns([&](int64_t c) { return FactorOf<Real>(norm, c, At(variances, c)); })),
        offset(passes.Columns([&](int64_t c) { return At(norm.offset, c); })),
        negative_slope(static_cast<Real>(norm.negative_slope)) {}

  operator ColumnTerms<Real>() const {
    return {mean.data(), factor.data(), offset.data(), negative_slope};
  }
  static Real At(const void* vector, int64_t c) { return static_cast<const Real*>(vector)[c]; }
};

template <class Real>
std::vector<double> ShiftedSums(const Passes<Real>& passes, const void* x,
                                const std::vector<Real>& shift) {
  return passes.Sum([&](const auto& block, double* sums) {
    BatchNormLoops<Real>::Get().moments(block.In(0, x), block.rows, block.width, shift.data(),
                                        sums);
  });
}

template <class T, class Real = RealOf<T>>
void Forward(Device& device, const BatchNormArgs& args) {
  const Normalization& norm = args.norm;
  const Passes<Real> passes(device, norm.dtype, norm.rows, norm.channels);
  Real* mean = static_cast<Real*>(args.used_mean);
  Real* variance = static_cast<Real*>(args.used_variance);
  if (norm.training && norm.rows > 0) {
    const std::vector<Real> shift = passes.Columns([&](int64_t c) {
      return MomentShift(static_cast<const T*>(norm.x), norm.rows, norm.channels, c);
    });
    const std::vector<double> sums = ShiftedSums(passes, norm.x, shift);
    for (int64_t c = 0; c < norm.channels; ++c) {
      FinishMoments(shift[c], sums[c], sums[norm.channels + c], norm.rows, mean + c, variance + c);
    }
  } else {
    std::copy_n(static_cast<const Real*>(norm.mean), norm.channels, mean);
    std::copy_n(static_cast<const Real*>(norm.variance), norm.channels, variance);
  }
  const Terms<Real> terms(passes, norm, mean, variance);
  passes.Run([&](const auto& block, int64_t) {
    const Real* x = block.In(0, norm.x);
    block.Out(args.output, [&](Real* y) {
      BatchNormLoops<Real>::Get().normalize(x, block.rows, block.width, terms, nullptr, y);
    });
  });
}

template <class Real>
void Backward(Device& device, const BatchNormGradArgs& args) {
  const Normalization& norm = args.norm;
  const BatchNormLoops<Real>& simd = BatchNormLoops<Real>::Get();
  const Passes<Real> passes(device, norm.dtype, norm.rows, norm.channels);
  const Terms<Real> terms(passes, norm, norm.mean, norm.variance);
  const std::vector<double> sums = passes.Sum([&](const auto& block, double* to) {
    simd.grad_moments(block.In(0, norm.x), block.In(1, args.grad), block.rows, block.width, terms,
                      to);
  });
  const double* products = sums.data() + norm.channels;
  const auto inverse = [&](int64_t c) {
    return InverseDeviation(Terms<Real>::At(norm.variance, c), norm.epsilon);
  };
  for (int64_t c = 0; c < norm.channels; ++c) {
    static_cast<Real*>(args.offset_grad)[c] = static_cast<Real>(sums[c]);
    static_cast<Real*>(args.scale_grad)[c] = static_cast<Real>(products[c] * inverse(c));
  }

  // In training, every row also moves the mean and the variance.
  const std::vector<Real> center =
      passes.Columns([&](int64_t c) { return norm.training ? sums[c] / norm.rows : 0; });
  const std::vector<Real> tilt = passes.Columns([&](int64_t c) {
    return norm.training ? products[c] * inverse(c) * inverse(c) / norm.rows : 0;
  });
  passes.Run([&](const auto& block, int64_t) {
    const Real* x = block.In(0, norm.x);
    const Real* grad = block.In(1, args.grad);
    block.Out(args.x_grad, [&](Real* x_grad) {
      simd.normalize_grad(x, grad, block.rows, block.width, terms, center.data(), tilt.data(),
                          x_grad);
    });
  });
}

}  // namespace

void BatchNorm(Device& device, const BatchNormArgs& args) {
  if (args.norm.channels == 0) return;
  WithType(args.norm.dtype, [&](auto zero) { Forward<decltype(zero)>(device, args); });
}

void BatchNormGrad(Device& device, const BatchNormGradArgs& args) {
  if (args.norm.channels == 0) return;
  WithReal(args.norm.dtype, [&](auto real) { Backward<decltype(real)>(device, args); });
}

void SumRows(Device& device, const SumRowsArgs& args) {
  if (args.channels == 0) return;
  WithType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const Passes<RealOf<T>> passes(device, args.dtype, args.rows, args.channels);
    const std::vector<double> sums =
        ShiftedSums(passes, args.x, passes.Columns([](int64_t) { return 0; }));
    for (int64_t c = 0; c < args.channels; ++c) {
      static_cast<T*>(args.sums)[c] = T(RealOf<T>(sums[c]));
    }
  });
}

}  // namespace tfso::cpu
