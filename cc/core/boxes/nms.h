// Non-maximum suppression: going from the best score down, a box is kept unless its IoU with a kept
// box of its class is above the threshold.
//
// Take boxes A, B and C in order of score, where B overlaps both others too much and A and C are
// apart. A is kept and removes B. C is kept too, since a removed box removes nothing.
#pragma once

#include <cstdint>
#include <functional>

#include "cc/core/boxes/rotated_box.h"
#include "cc/core/kernel.h"

namespace tfso {

struct NmsProblem {
  int64_t batch, count;    // Both are at least 1, and `count` fits int32.
  BoxRows boxes;           // [batch, count, 4, 5 or 7]
  const double* scores;    // [batch, count]
  const int64_t* classes;  // [batch, count], or null.
  double iou_threshold;    // From 0 to 1.
  bool has_score_threshold;
  double score_threshold;
  int64_t max_output;  // For each sample, from 1 to `count`.

  // Whether a box takes part at all.
  TFSO_SHARED bool IsCandidate(int64_t row) const {
    const double score = scores[row];
    if (has_score_threshold ? !(score > score_threshold) : score != score) return false;
    for (int c = 0; c < boxes.columns; ++c) {
      const double value = boxes.values[row * boxes.columns + c];
      // A corner may be infinite, as in BboxOverlaps. A rotated box then has no overlaps.
      if (boxes.columns == 4 ? value != value : !(std::abs(value) < INFINITY)) return false;
    }
    return true;
  }

  // Rises as a candidate's score falls, and is never the largest uint64_t.
  TFSO_SHARED uint64_t RankKey(int64_t row) const {
    const uint64_t bits = BitCast<uint64_t>(scores[row] + 0.0);  // The sum turns -0 into 0.
    return bits >> 63 ? bits : bits ^ (~uint64_t{0} >> 1);
  }

  TFSO_SHARED int64_t ClassOf(int64_t row) const { return classes ? classes[row] : 0; }

  // Unless the boxes are float64, this compares in float32, as it would a tensor of their overlaps.
  TFSO_SHARED bool IsTooMuch(double iou) const {
    return boxes.values.dtype == DType::kFloat64 ? iou > iou_threshold
                                                 : float(iou) > float(iou_threshold);
  }
};

// Returns memory for the result, [batch, width], where `width` is the most that any sample keeps.
using AllocateIndices = std::function<int64_t*(int64_t width)>;

// Writes each sample's kept indices, best first, and pads with -1. A GPU waits once.
TFSO_KERNEL(void Nms(Device& device, const NmsProblem& problem, const AllocateIndices& allocate));

// The kernels are templates over the type of box, Box<double> or RotatedBox<double>. These
// overloads and BoundsOf are all that they need of it.

TFSO_SHARED void ReadBox(const BoxRows& rows, int64_t row, Box<double>& box) {
  const FloatValues& values = rows.values;
  box = boxes::Measure<double>(Overlap::kIou, values[4 * row], values[4 * row + 1],
                               values[4 * row + 2], values[4 * row + 3], 0);
}
TFSO_SHARED void ReadBox(const BoxRows& rows, int64_t row, RotatedBox<double>& box) {
  box = rows.Footprint(row);
}

TFSO_SHARED Bounds BoundsOf(const Box<double>& box) { return {{box.x1, box.y1}, {box.x2, box.y2}}; }

TFSO_SHARED double AreaOf(const Box<double>& box) { return box.area; }
TFSO_SHARED double AreaOf(const RotatedBox<double>& box) { return boxes::AreaOf(box); }

// False for a box that neither removes another nor is removed, as with padding, which has no area.
// Many of those may lie in one place, so kernels must not compare them with each other.
template <class Shape>
TFSO_SHARED bool CanClash(const NmsProblem& problem, const Shape& box) {
  const double area = AreaOf(box);
  return area > 0 && area < INFINITY && problem.iou_threshold < 1;
}

TFSO_SHARED double IouOf(const Box<double>& kept, const Box<double>& box) {
  return boxes::Pairing<Overlap::kIou, double>(kept, box, 0).Value();
}
TFSO_SHARED double IouOf(const RotatedBox<double>& kept, const RotatedBox<double>& box) {
  return boxes::RotatedPairing<RotatedOverlap::kIou, double>(kept, box, 0).Value();
}

}  // namespace tfso
