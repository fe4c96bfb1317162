// A thread takes 16 bytes of values where the tensors allow that, and otherwise one value.
#include "cc/core/grids/gelu.h"

#include "gpu/grids/columns.cuh"

namespace tfso::gpu {
namespace {

// GELU itself, or its slope.
__device__ float Evaluate(float x, bool wants_slope) {
  const float bell = std::exp2(x * x * kBellExponent);
  const float t = 1 / std::fma(std::abs(x), 0.25f, 1.0f);
  float ratio = TailTerm(0);
  TFSO_UNROLL_DEVICE for (int i = 1; i < kTailTerms; ++i) ratio = std::fma(ratio, t, TailTerm(i));
  const float tail = bell * ratio * t;
  const float distribution = x < 0 ? tail : 1 - tail;
  return wants_slope ? distribution + x * float(kPeakDensity) * bell : x * distribution;
}

__device__ double Evaluate(double x, bool wants_slope) {
  return wants_slope ? GeluSlope(x) : GeluOf(x);
}

template <class T, int kWidth>
__device__ void MapPack(const GeluArgs& args, int64_t start) {
  using Pack = ColumnPack<T, kWidth>;
  Pack values = Pack::Load(args.x, start);
  const Pack grad = args.grad ? Pack::Load(args.grad, start) : values;
  TFSO_UNROLL_DEVICE for (int k = 0; k < kWidth; ++k) {
    const RealOf<T> result = Evaluate(values[k], args.grad != nullptr);
    values.values[k] = T(args.grad ? grad[k] * result : result);
  }
  values.Store(args.output, start);
}

template <class T>
void Map(Device& device, GeluArgs args) {
  constexpr int kWidth = sizeof(uint4) / sizeof(T);
  const bool is_aligned = IsAligned(args.x) && IsAligned(args.grad) && IsAligned(args.output);
  const int64_t packs = is_aligned ? args.count / kWidth : 0;
  const int64_t singles = args.count - packs * kWidth;
  ForEach(device, packs + singles, [=] __device__(int64_t i) {
    if (i < packs) {
      MapPack<T, kWidth>(args, i * kWidth);
    } else {
      MapPack<T, 1>(args, packs * kWidth + (i - packs));
    }
  });
}

}  // namespace

void Gelu(Device& device, const GeluArgs& args) {
  WithType(args.dtype, [&](auto zero) { Map<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
