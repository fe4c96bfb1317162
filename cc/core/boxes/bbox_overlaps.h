// The overlaps of two sets of axis-aligned boxes. box_layout.h says how they are paired.
#pragma once

#include <string>

#include "cc/core/boxes/box_arithmetic.h"
#include "cc/core/boxes/box_layout.h"
#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

Overlap OverlapNamed(const std::string& mode);

struct BboxOverlapsArgs {
  DType dtype;
  Overlap kind;
  int offset;
  BoxLayout layout;
  const void* boxes[2];
  void* output;
};

struct BboxOverlapsGradArgs {
  BboxOverlapsArgs overlaps;  // Its `output` is shaped like this side's boxes.
  int side;
  const void* grad;
};

// Both need at least one pair of boxes.
TFSO_KERNEL(void BboxOverlaps(Device& device, const BboxOverlapsArgs& args));
TFSO_KERNEL(void BboxOverlapsGrad(Device& device, const BboxOverlapsGradArgs& args));

}  // namespace tfso
