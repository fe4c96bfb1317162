// One sample's points in a tree of boxes, laid out for vector loops.
//
// Leaf i is node `leaves + i`, and node n has the eight children from 8n on, which make up block n.
// So the levels are the nodes from `leaves` to `2 * leaves`, those from an eighth of that, and so
// on down to the top level, which lies in block 0. With 128 leaves they start at 128, 16 and 2.
//
// An index is kept as a double, so that it shares the distances' lanes.
#pragma once

#include <cstdint>

#include "cc/core/points/clouds.h"

namespace tfso::cpu {

constexpr int kLeafPoints = 8;
constexpr int kBlockNodes = 8;

// A node without points, or in no level,
// has its low corner at infinity and its high one at minus infinity, and so is infinitely far.
struct NodeBlock {
  double low[kTreeAxes][kBlockNodes], high[kTreeAxes][kBlockNodes];
  double least_index[kBlockNodes];  // Of its points. With it, a search can rule out ties.
};

struct PointTree {
  int64_t axes;  // At least kTreeAxes.
  // Those that hold points. With nodes, empty ones follow up to `leaves`, which is a power of two.
  int64_t full_leaves, leaves;
  // [full_leaves, axes + 1, kLeafPoints]: the coordinates, and then the indices. A slot without a
  // point has NaN and an infinite index.
  double* points;
  NodeBlock* blocks;  // Null for more than kTreeAxes axes.

  double* Leaf(int64_t leaf) const { return points + leaf * (axes + 1) * kLeafPoints; }
};

}  // namespace tfso::cpu
