// The rotary encoding: turns pairs of channels of each query and key by angles that follow the
// site's position. A query's product with a key then depends only on the step between their sites.
//
// With F frequencies, a head has a run of 2 * F channels for each axis. Channel f of a run pairs
// with channel F + f, and they turn by the position on that axis times frequency f.
//
// On one axis with the frequency pi / 2, the query (3, 4) at position 1 becomes (-4, 3).
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

struct RotaryArgs {
  DType dtype;
  int64_t sites, heads, axes, frequency_count;
  const void* qkv;            // [sites, 3, heads, axes, 2, frequency_count]
  const int64_t* positions;   // [sites, axes]
  const double* frequencies;  // In radians a cell.
  void* output;               // Shaped like `qkv`, which it may be. Values are copied as they are.

  TFSO_SHARED int64_t depth() const { return axes * 2 * frequency_count; }

  // Writes all of a row's channels that belong to one axis and one frequency.
  template <class T>
  TFSO_SHARED void Turn(int64_t row, int64_t axis, int64_t frequency) const {
    using Real = RealOf<T>;
    // In float32, an angle would be 1e-4 off after only 2,000 cells.
    const double angle = double(positions[row * axes + axis]) * frequencies[frequency];
    const Real cosine = Real(std::cos(angle)), sine = Real(std::sin(angle));
    const int64_t half = frequency_count, step = depth();
    const int64_t start = row * 3 * heads * step + axis * 2 * half + frequency;
    const T* from = static_cast<const T*>(qkv) + start;
    T* to = static_cast<T*>(output) + start;
    const int64_t first_value = 2 * heads * step;
    for (int64_t at = 0; at < first_value; at += step) {
      const Real first = Real(from[at]), second = Real(from[at + half]);
      to[at] = T(first * cosine - second * sine);
      to[at + half] = T(second * cosine + first * sine);
    }
    if (to == from) return;
    for (int64_t at = first_value; at < 3 * heads * step; at += step) {
      to[at] = from[at];
      to[at + half] = from[at + half];
    }
  }
};

TFSO_KERNEL(void Rotary(Device& device, const RotaryArgs& args));

}  // namespace tfso
