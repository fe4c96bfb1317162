// The exact GELU: x * Phi(x), where Phi is the standard normal distribution's function.
//
// -1, 0 and 1 become -0.1587, 0 and 0.8413.
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

struct GeluArgs {
  DType dtype;
  int64_t count;
  const void* x;
  // If it is not null, the output is the gradient to `x`: this times the function's slope.
  const void* grad;
  void* output;  // May be either input.
};

TFSO_KERNEL(void Gelu(Device& device, const GeluArgs& args));

constexpr double kPeakDensity = 0.3989422804014327;  // 1 / sqrt(2 pi)

TFSO_SHARED double NormalDistribution(double x) { return std::erfc(x * -0.7071067811865476) / 2; }
TFSO_SHARED double GeluOf(double x) { return x * NormalDistribution(x); }
TFSO_SHARED double GeluSlope(double x) {
  return NormalDistribution(x) + x * kPeakDensity * std::exp(-x * x / 2);
}

// float32 finds the tail as Phi(-|x|) = exp(-x^2 / 2) * t * P(t), with t = 1 / (1 + |x| / 4). P was
// fitted for the least relative error, which is 5e-8, so small results keep their digits too.
constexpr int kTailTerms = 9;
TFSO_SHARED float TailTerm(int index) {
  constexpr float kHighestFirst[kTailTerms] = {0.0265322171f, -0.156810363f, 0.304557637f,
                                               -0.215663084f, 0.20877367f,   0.029841598f,
                                               0.104566654f,  0.0983967488f, 0.0998048973f};
  return kHighestFirst[index];
}
// exp(-x^2 / 2) is 2 to the power of this times x^2.
constexpr float kBellExponent = -0.72134752f;

}  // namespace tfso
