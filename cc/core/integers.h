// Integer arithmetic that C++ lacks. Divisors are positive.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cc/core/choices.h"
#include "cc/core/platform.h"

namespace tfso {

TFSO_SHARED int64_t FloorDiv(int64_t a, int64_t b) {
  if (b <= 2) return a >> (b - 1);  // The usual strides need no division.
  return a % b < 0 ? a / b - 1 : a / b;
}
TFSO_SHARED int64_t CeilDiv(int64_t a, int64_t b) { return -FloorDiv(-a, b); }
TFSO_SHARED int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }
TFSO_SHARED int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
TFSO_SHARED int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
TFSO_SHARED int64_t Clamp(int64_t a, int64_t low, int64_t high) { return Max(low, Min(a, high)); }

// How many bits hold every value from 0 to `largest`.
TFSO_SHARED int BitWidth(uint64_t largest) {
  int bits = 0;
  for (; largest != 0; largest >>= 1) ++bits;
  return bits;
}

// The quotient and remainder of a number that is not negative. It divides in 32 bits where both
// numbers fit, since on a GPU a 64-bit division is several times slower.
struct Division {
  int64_t quotient, remainder;

  TFSO_SHARED Division(int64_t number, int64_t divisor)
      : quotient((number | divisor) >> 32 ? number / divisor
                                          : uint32_t(number) / uint32_t(divisor)),
        remainder(number - quotient * divisor) {}
};

// A binary search for the first index at which `is_before` is false, or `count` if there is none.
template <class IsBefore>
TFSO_SHARED int64_t PartitionPoint(int64_t count, IsBefore is_before) {
  int64_t first = 0;
  for (; count > 0; count /= 2) {
    const int64_t middle = first + count / 2;
    first += is_before(middle) ? (count + 1) / 2 : 0;
  }
  return first;
}

// Calls `body` with `value` as a compile-time constant, so that loops over it unroll. Throws unless
// it is from 1 to kMost.
template <int kMost, class Body>
void WithCount(int64_t value, Body&& body) {
  if (value == kMost) return body(std::integral_constant<int, kMost>{});
  if constexpr (kMost > 1) {
    WithCount<kMost - 1>(value, body);
  } else {
    RefuseUnknown("count", int(value));
  }
}

}  // namespace tfso
