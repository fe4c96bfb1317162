// A site's place along a curve that visits every cell of a cube once. The cube's side is 2^depth.
//
// In 2-D with depth 1, the z curve visits (0, 0), (0, 1), (1, 0), (1, 1). Hilbert's, which only
// ever steps to a neighbour, visits (0, 0), (0, 1), (1, 1), (1, 0).
#pragma once

#include <string>

#include "cc/core/choices.h"
#include "cc/core/grids/grid.h"

namespace tfso {

struct Curve {
  bool is_hilbert;
  bool is_transposed;  // The first two axes are exchanged.
};

inline Curve CurveNamed(const std::string& name) {
  return ChoiceNamed<Curve>("curve", name,
                            {{"z", {false, false}},
                             {"z-trans", {false, true}},
                             {"hilbert", {true, false}},
                             {"hilbert-trans", {true, true}}});
}

// Over all rows of `coords`. Each includes 0.
struct CoordRange {
  int64_t lowest;   // Of positions and sample indices.
  int64_t highest;  // Of positions.
  int64_t last_sample;
};

// The sites need not keep the rules. A GPU waits once.
TFSO_KERNEL(CoordRange FindCoordRange(Device& device, const Sites& sites));

struct CurveCodesArgs {
  Sites sites;  // Positions are from 0 to 2^depth - 1, and every code fits 63 bits.
  Curve curve;
  int depth;
  int64_t* codes;  // [sites.count]: the sample index, followed by ndim * depth bits.

  // Hilbert's curve is computed as in Skilling, "Programming the Hilbert curve" (2004).
  TFSO_SHARED void Write(int64_t row, int ndim) const {
    uint64_t x[kMaxDims];
    for (int a = 0; a < ndim; ++a) {
      const bool is_exchanged = curve.is_transposed && ndim > 1 && a < 2;
      x[a] = sites.Row(row)[1 + (is_exchanged ? 1 - a : a)];
    }
    // Each bit turns or mirrors the smaller cube that the bits below it describe.
    for (int bit = curve.is_hilbert ? depth - 1 : 0; bit > 0; --bit) {
      const uint64_t below = (uint64_t{1} << bit) - 1;
      for (int a = 0; a < ndim; ++a) {
        const uint64_t mirrors = -(x[a] >> bit & 1);  // All ones or all zeros.
        const uint64_t exchanged = (x[0] ^ x[a]) & below & ~mirrors;
        x[a] ^= exchanged;
        x[0] ^= exchanged | (below & mirrors);
      }
    }
    uint64_t code = 0;
    for (int bit = depth - 1; bit >= 0; --bit) {
      for (int a = 0; a < ndim; ++a) code = code << 1 | (x[a] >> bit & 1);
    }
    // From a Gray code to a plain number.
    for (int shift = 1; curve.is_hilbert && shift < 64; shift *= 2) code ^= code >> shift;
    codes[row] = int64_t(uint64_t(sites.Row(row)[0]) << ndim * depth | code);
  }
};

TFSO_KERNEL(void CurveCodes(Device& device, const CurveCodesArgs& args));

// Writes the rows in order of their codes, which are read as unsigned. Equal codes keep their
// order. The codes 7, 2, 5 give 1, 2, 0.
TFSO_KERNEL(void CurveOrder(Device& device, const int64_t* codes, int64_t count, int64_t* order));

}  // namespace tfso
