#include "cc/core/grids/gelu.h"

#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/gelu.h"

namespace tfso::cpu {
namespace {

// Half types are converted in blocks that stay in the first-level cache.
constexpr int64_t kBlock = 2048;

void MapFloats(const GeluArgs& args, int64_t begin, int64_t end) {
  const GeluLoops& simd = GeluLoops::Get();
  float buffers[2][kBlock];
  for (int64_t at = begin; at < end; at += kBlock) {
    const int64_t count = Min(kBlock, end - at);
    const float* x = Read(args.dtype, args.x, at, count, buffers[0]);
    float* output = Destination(args.dtype, args.output, at, buffers[0]);
    if (args.grad) {
      simd.backward(x, Read(args.dtype, args.grad, at, count, buffers[1]), count, output);
    } else {
      simd.forward(x, count, output);
    }
    Write(args.dtype, output, count, args.output, at);
  }
}

void MapDoubles(const GeluArgs& args, int64_t begin, int64_t end) {
  const double* x = static_cast<const double*>(args.x);
  const double* grad = static_cast<const double*>(args.grad);
  for (int64_t i = begin; i < end; ++i) {
    static_cast<double*>(args.output)[i] = grad ? grad[i] * GeluSlope(x[i]) : GeluOf(x[i]);
  }
}

}  // namespace

void Gelu(Device& device, const GeluArgs& args) {
  const auto map = args.dtype == DType::kFloat64 ? MapDoubles : MapFloats;
  device.ParallelRanges(args.count, 8 * kBlock,
                        [&](int64_t begin, int64_t end) { map(args, begin, end); });
}

}  // namespace tfso::cpu
