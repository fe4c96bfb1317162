// The overlaps of two sets of boxes. `side` is 0 for `boxes1` and 1 for `boxes2`.
//
// Shapes [2, 1, 5, 4] and [3, 7, 4] have batch axes [2, 1] and [3], which broadcast to [2, 3], so
// the output is [2, 3, 5, 7]. Its batch 4, at (1, 1), pairs the 5 boxes of the first side's batch 1
// with the 7 of the second side's batch 1.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cc/core/boxes/box_arithmetic.h"
#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

// The batch axes of the two sets, with neighbours that broadcast alike merged.
struct BoxBatches {
  static constexpr int kMaxRank = 8;

  int rank;
  int64_t size[kMaxRank];
  bool present[2][kMaxRank];  // False where a side has size 1 and is repeated.

  // The batches of one side, or with `own` false, how many of the output's each of them is in.
  TFSO_SHARED int64_t Count(int side, bool own = true) const {
    int64_t count = 1;
    for (int a = 0; a < rank; ++a) count *= present[side][a] == own ? size[a] : 1;
    return count;
  }

  TFSO_SHARED int64_t Outputs() const { return Count(0) * Count(0, false); }

  // The batch of one side that a batch of the output reads.
  TFSO_SHARED int64_t Operand(int side, int64_t output) const {
    int64_t batch = 0;
    for (int64_t a = rank - 1, pitch = 1; a >= 0; output /= size[a--]) {
      if (present[side][a]) batch += output % size[a] * pitch, pitch *= size[a];
    }
    return batch;
  }

  // The `use`-th batch of the output that reads one side's `batch`.
  TFSO_SHARED int64_t Output(int side, int64_t batch, int64_t use) const {
    int64_t output = 0;
    for (int64_t a = rank - 1, pitch = 1; a >= 0; pitch *= size[a--]) {
      int64_t& rest = present[side][a] ? batch : use;
      output += rest % size[a] * pitch;
      rest /= size[a];
    }
    return output;
  }
};

struct BoxLayout {
  BoxBatches batches;
  int64_t count[2];  // Boxes in a batch.
  bool aligned;

  // A batch of the output is [rows(), count[1]].
  TFSO_SHARED int64_t rows() const { return aligned ? 1 : count[0]; }
};

using Sizes = std::vector<int64_t>;

// Checks the two shapes, and returns the output's.
Sizes OverlapShape(const Sizes& boxes1, const Sizes& boxes2, bool aligned);
// For shapes whose output is not empty.
BoxLayout MakeBoxLayout(const Sizes& boxes1, const Sizes& boxes2, bool aligned);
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
