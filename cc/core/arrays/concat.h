// Concat and Unpack move bytes between pieces and their joined form. Seen as matrices with one
// row for each index of the axes before the joined one, pieces lie side by side.
//
// The pieces [[a], [b]] and [[c, d], [e, f]], of one byte an element, have starts 0 and 1 and
// widths 1 and 2. Joined, they are [[a, c, d], [b, e, f]].
#pragma once

#include <cstdint>

#include "cc/core/kernel.h"

namespace tfso {

struct Piece {
  char* data;     // [rows, width]
  int64_t width;  // In bytes, and above 0.
  int64_t start;  // The piece's first byte in a joined row.
};

struct PiecesArgs {
  char* joined;  // [rows, width]
  int64_t rows, width;
  const Piece* pieces;  // In order, in host memory. A split may leave gaps between them.
  int64_t count;
};

// Fills `joined` from the pieces.
TFSO_KERNEL(void JoinPieces(Device& device, const PiecesArgs& args));
// Fills the pieces from `joined`.
TFSO_KERNEL(void SplitPieces(Device& device, const PiecesArgs& args));

}  // namespace tfso
