// How two sets of boxes are paired. `side` is 0 for `boxes1` and 1 for `boxes2`.
//
// Shapes [2, 1, 5, 4] and [3, 7, 4] have batch axes [2, 1] and [3], which broadcast to [2, 3], so
// the output is [2, 3, 5, 7]. Its batch 4, at (1, 1), pairs the 5 boxes of the first side's batch 1
// with the 7 of the second side's batch 1.
#pragma once

#include <cstdint>
#include <vector>

#include "cc/core/platform.h"

namespace tfso {

// The batch axes of the two sets, with neighbours that broadcast alike merged.
struct BoxBatches {
  static constexpr int kMaxRank = 8;

  int rank;
  int64_t size[kMaxRank];
  bool present[2][kMaxRank];  // False where a side has size 1 and is repeated.

  // How many batches one side has.
  TFSO_SHARED int64_t Count(int side) const {
    int64_t count = 1;
    for (int a = 0; a < rank; ++a) count *= present[side][a] ? size[a] : 1;
    return count;
  }

  // How many batches of the output read each batch of one side.
  TFSO_SHARED int64_t Uses(int side) const {
    int64_t uses = 1;
    for (int a = 0; a < rank; ++a) uses *= present[side][a] ? 1 : size[a];
    return uses;
  }

  TFSO_SHARED int64_t Outputs() const { return Count(0) * Uses(0); }

  // The batch of one side that a batch of the output reads.
  TFSO_SHARED int64_t Operand(int side, int64_t output) const {
    int64_t batch = 0;
    int64_t pitch = 1;
    for (int a = rank - 1; a >= 0; --a) {
      if (present[side][a]) {
        batch += output % size[a] * pitch;
        pitch *= size[a];
      }
      output /= size[a];
    }
    return batch;
  }

  // The `use`-th batch of the output that reads one side's `batch`.
  TFSO_SHARED int64_t Output(int side, int64_t batch, int64_t use) const {
    int64_t output = 0;
    int64_t pitch = 1;
    for (int a = rank - 1; a >= 0; --a) {
      int64_t& rest = present[side][a] ? batch : use;
      output += rest % size[a] * pitch;
      rest /= size[a];
      pitch *= size[a];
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

// How many numbers make a box: two corners, or a rotated footprint or volume.
enum class BoxForm { kCorners, kRotated };

// Whether a box of this form may have so many numbers.
bool HasForm(BoxForm form, int64_t columns);
// The shape of a set of such boxes, for messages.
const char* ShapeText(BoxForm form);

// Checks the two shapes, and returns the output's.
Sizes OverlapShape(BoxForm form, const Sizes& boxes1, const Sizes& boxes2, bool aligned);
// For shapes whose output is not empty.
BoxLayout MakeBoxLayout(const Sizes& boxes1, const Sizes& boxes2, bool aligned);

}  // namespace tfso
