// A batch of point clouds, as the searches among points read it.
//
// A point with a coordinate that is not finite is padding. The others are real.
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/integers.h"

namespace tfso {

// Which of `count` rows belong to each sample.
struct SampleRows {
  int64_t count, samples;
  // [samples + 1], rising from 0 to `count`. If it is null, all samples are equally long.
  const int64_t* splits;

  // For a sample from 0 to `samples`, of which there is at least one.
  TFSO_SHARED int64_t Begin(int64_t sample) const {
    return splits ? splits[sample] : sample * Division(count, samples).quotient;
  }
  TFSO_SHARED int64_t SampleOf(int64_t row) const {
    if (!splits) return Division(row, Division(count, samples).quotient).quotient;
    return PartitionPoint(samples, [&](int64_t sample) { return splits[sample + 1] <= row; });
  }
};

struct Clouds : SampleRows {
  int64_t axes;  // At least 1.
  bool is_float64;
  const void* values;  // [count, axes], in float32 or float64.

  TFSO_SHARED double At(int64_t point, int64_t axis) const {
    const int64_t index = point * axes + axis;
    return is_float64 ? static_cast<const double*>(values)[index]
                      : static_cast<const float*>(values)[index];
  }
  TFSO_SHARED bool IsReal(int64_t point) const {
    bool is_real = true;
    for (int64_t axis = 0; axis < axes; ++axis) is_real &= std::abs(At(point, axis)) < INFINITY;
    return is_real;
  }
};

// Clouds of up to three axes are searched in a tree, and are given zeros for the axes that they
// lack. With more, boxes rule out too little to repay their cost.
constexpr int kTreeAxes = 3;

TFSO_SHARED double PaddedAt(const Clouds& clouds, int64_t point, int64_t axis) {
  return axis < clouds.axes ? clouds.At(point, axis) : 0;
}

// Points and queries as one list, in which the queries' rows follow those of all points. Sorted
// together, each query learns which points lie beside it on the curve, and its search starts there.
struct JointClouds {
  Clouds points, queries;  // There may be no queries.

  TFSO_SHARED int64_t count() const { return points.count + queries.count; }
  TFSO_SHARED int64_t Begin(int64_t sample) const {
    return points.Begin(sample) + queries.Begin(sample);
  }
  TFSO_SHARED bool IsQuery(int64_t row) const { return row >= points.count; }
  TFSO_SHARED bool IsReal(int64_t row) const {
    return IsQuery(row) ? queries.IsReal(row - points.count) : points.IsReal(row);
  }
  TFSO_SHARED double At(int64_t row, int axis) const {
    return IsQuery(row) ? PaddedAt(queries, row - points.count, axis) : PaddedAt(points, row, axis);
  }
};

TFSO_SHARED JointClouds WithoutQueries(const Clouds& points) {
  return {points, {{0, points.samples, nullptr}, points.axes, points.is_float64, nullptr}};
}

// A tree's leaves are runs of points along Hilbert's curve, through a cube of 1,024 cells a side.
// Where one cell holds many points, they are sorted again in a cube of their own. So a point far
// from the rest does not leave the rest unsorted.
constexpr int kCellBits = 10;

// A cell's place along the curve, by the method of cc/core/grids/curves.h. `Word` is uint32_t, or a
// vector of them.
template <class Word>
TFSO_SHARED Word PlaceOfCell(Word x, Word y, Word z) {
  const auto turn = [&](Word& other, int bit) {
    const uint32_t below = (1u << bit) - 1;
    const Word mirrors = 0 - (other >> bit & 1);  // All ones or all zeros.
    const Word exchanged = (x ^ other) & below & ~mirrors;
    other ^= exchanged;
    x ^= exchanged | (below & mirrors);
  };
  for (int bit = kCellBits - 1; bit > 0; --bit) {
    turn(x, bit);
    turn(y, bit);
    turn(z, bit);
  }
  // Puts two zeros after each bit.
  const auto spread = [](Word bits) {
    bits = (bits | bits << 16) & 0x030000ff;
    bits = (bits | bits << 8) & 0x0300f00f;
    bits = (bits | bits << 4) & 0x030c30c3;
    return (bits | bits << 2) & 0x09249249;
  };
  Word code = spread(x) << 2 | spread(y) << 1 | spread(z);
  for (int shift = 1; shift < 32; shift *= 2) code ^= code >> shift;
  return code;
}

}  // namespace tfso
