// The four floating-point types of features, and the type that each is summed in.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cc/core/choices.h"
#include "cc/core/platform.h"

namespace tfso {

enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64 };

TFSO_SHARED int SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
    case DType::kBFloat16:
      return 2;
    case DType::kFloat32:
      return 4;
    case DType::kFloat64:
      return 8;
  }
  RefuseUnknown("dtype", int(dtype));
}

template <class To, class From>
TFSO_SHARED To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Conversions round to nearest even. They never compute with a float32 subnormal, because
// TensorFlow's threads would flush it to zero.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  TFSO_SHARED explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t word = BitCast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffff;
    // Rebases the exponent, and rounds away the 13 bits that float16 lacks.
    uint32_t half = (magnitude - kExponentGap + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Below 2^-14 the result is subnormal. Adding 0.5 rounds it to a multiple of 2^-24, the step of
    // those, and leaves that multiple in the low bits.
    if (magnitude < 0x38800000) half = BitCast<uint32_t>(BitCast<float>(magnitude) + 0.5f) & 0x7ff;
    // From 65,520 up the result is infinite, and NaN stays NaN.
    if (magnitude >= 0x477ff000) half = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    bits = static_cast<uint16_t>((word >> 16 & 0x8000) | half);
#endif
  }
  TFSO_SHARED explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t magnitude = bits & 0x7fff;
    // For infinity and NaN, adding the gap twice gives float32's highest exponent.
    uint32_t word = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 : 1) * kExponentGap;
    // A subnormal is its bits times 2^-24.
    if (magnitude < 0x400) word = BitCast<uint32_t>(static_cast<int>(magnitude) * 0x1p-24f);
    return BitCast<float>((bits & 0x8000u) << 16 | word);
#endif
  }

  // The difference of the two types' exponent biases, at the place of float32's exponent.
  static constexpr uint32_t kExponentGap = (127 - 15) << 23;
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  TFSO_SHARED explicit BFloat16(float value) {
    const uint32_t word = BitCast<uint32_t>(value);
    const bool is_nan = (word & 0x7fffffff) > 0x7f800000;
    const uint32_t rounded = word + 0x7fff + (word >> 16 & 1);
    // Rounding could turn a NaN into infinity, so it is cut off instead, with its quiet bit set.
    bits = static_cast<uint16_t>((is_nan ? word | 0x400000 : rounded) >> 16);
  }
  TFSO_SHARED explicit operator float() const { return BitCast<float>(uint32_t{bits} << 16); }
};

// The type that arithmetic on a stored type is done in. Any other type does not compile.
template <class T>
struct Arithmetic {
  static_assert(std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> ||
                std::is_same_v<T, float> || std::is_same_v<T, double>);
  using Type = std::conditional_t<std::is_same_v<T, double>, double, float>;
};
template <class T>
using RealOf = typename Arithmetic<T>::Type;

// The DType of float or double.
template <class Real>
constexpr DType DTypeOf() {
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>);
  return std::is_same_v<Real, float> ? DType::kFloat32 : DType::kFloat64;
}

// Calls `body` with a value of the stored type.
template <class Body>
void WithType(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::kFloat16:
      return body(Float16{});
    case DType::kBFloat16:
      return body(BFloat16{});
    case DType::kFloat32:
      return body(float{});
    case DType::kFloat64:
      return body(double{});
  }
  RefuseUnknown("dtype", int(dtype));
}

// Calls `body` with a value of the type that arithmetic is done in.
template <class Body>
void WithReal(DType dtype, Body&& body) {
  WithType(dtype, [&](auto zero) { body(RealOf<decltype(zero)>{}); });
}

}  // namespace tfso
