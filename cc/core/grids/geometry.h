// How a window relates the fine side of a convolution to the coarse side. The fine side is a plain
// convolution's input, and a transposed one's output. A tap is one cell of the window.
//
// With size 3, stride 2 and pad 1, coarse position 4 covers fine positions 7, 8 and 9. Fine
// position 7 is covered by coarse positions 3 and 4, and 8 by 4 alone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cc/core/grids/grid.h"
#include "cc/core/integers.h"

namespace tfso {

constexpr int64_t kMaxTaps = 4096;

// The positions first, first + step, ...; none if count <= 0.
struct Progression {
  int64_t first, step, count;

  TFSO_SHARED int64_t last() const { return first + step * (count - 1); }
  TFSO_SHARED bool FitsInt32() const { return first >= INT32_MIN && last() <= INT32_MAX; }

  // The positions from `low` to `high`, inclusive.
  TFSO_SHARED Progression Within(int64_t low, int64_t high) const {
    if (first >= low && last() <= high) return *this;
    const int64_t skipped = Max(0, CeilDiv(low - first, step));
    return {first + skipped * step, step, Min(count, FloorDiv(high - first, step) + 1) - skipped};
  }
};

// Every field, and the span, is within int32, so nothing here overflows on an int32 position.
struct WindowAxis {
  int64_t size, stride, dilation, pad;
  int64_t tap_period;   // The taps that reach one fine position are this far apart,
  int64_t coarse_step;  // and come from coarse positions this far apart.

  // The one relation that every convolution is defined by.
  TFSO_SHARED int64_t Fine(int64_t coarse, int64_t tap) const {
    return stride * coarse + dilation * tap - pad;
  }
  TFSO_SHARED int64_t Span() const { return dilation * (size - 1) + 1; }

  // The fine positions that a coarse one's window covers.
  TFSO_SHARED Progression FineOf(int64_t coarse) const { return {Fine(coarse, 0), dilation, size}; }

  // The coarse positions whose windows cover a fine one.
  TFSO_SHARED Progression CoarseOf(int64_t fine) const {
    if (dilation == 1) {
      const int64_t first = CeilDiv(fine - Fine(0, size - 1), stride);
      return {first, 1, FloorDiv(fine - Fine(0, 0), stride) - first + 1};
    }
    // The highest tap that lands on `fine` belongs to the lowest coarse position.
    for (int64_t tap = size - 1; tap >= Max(0, size - tap_period); --tap) {
      const int64_t coarse = FloorDiv(fine - Fine(0, tap), stride);
      if (Fine(coarse, tap) == fine) return {coarse, coarse_step, FloorDiv(tap, tap_period) + 1};
    }
    return {0, 1, 0};
  }
};

// Taps are numbered as in a dense kernel: the last axis runs fastest.
struct Geometry {
  int ndim;
  int64_t taps;
  bool transposed;  // The input is the coarse side.
  WindowAxis axes[kMaxDims];
  GridShape output;

  // The largest count that Reached can give.
  TFSO_SHARED int64_t MostReached(int axis) const {
    return transposed ? axes[axis].size : CeilDiv(axes[axis].size, axes[axis].tap_period);
  }

  // The output positions that an input position reaches along one axis. On an unbounded axis they
  // may lie beyond int32.
  TFSO_SHARED Progression Reached(int axis, int64_t position) const {
    const Progression all =
        transposed ? axes[axis].FineOf(position) : axes[axis].CoarseOf(position);
    return output.extent[axis] == kUnbounded ? all : all.Within(0, output.extent[axis] - 1);
  }
};

enum class Padding { kValid, kSame, kExplicit };

Padding PaddingNamed(const std::string& name);

// A window as the user gave it, before the extents are known.
struct Window {
  std::vector<int64_t> size, strides, dilations;
  Padding padding;
  std::vector<int64_t> explicit_padding;  // Before and after, for each axis.
  std::vector<int64_t> output_padding;    // Empty for the default.
  bool transposed;
};

// Checks a window and fits it to a grid. `target`, if not null, is the output's shape.
Geometry Resolve(const Window& window, const GridShape& input, const GridShape* target);

}  // namespace tfso
