// Concat and Unpack move bytes between pieces and their joined form. Seen as matrices with one
// row for each index of the axes before the joined one, pieces lie side by side.
#pragma once

#include <cstdint>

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

}  // namespace tfso
