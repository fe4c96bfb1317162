// The inner loops of farthest-point sampling, for one sample.
#pragma once

#include "cc/cpu/simd/point_tree.h"

namespace tfso::cpu {

// A point, and its squared distance from the nearest one that has been taken.
struct Farthest {
  double distance, index;
};

// The farthest point in each node of a NodeBlock. A node without points has a distance of -1.
struct FarthestOfBlock {
  double distance[kBlockNodes], index[kBlockNodes];
};

struct Sampling {
  PointTree tree;
  double* distances;          // [full_leaves, kLeafPoints]: each point's, or -1 for an empty slot.
  FarthestOfBlock* farthest;  // One for each of the tree's blocks.
};

struct FarthestLoops {
  // The loops for the chosen instruction set.
  static const FarthestLoops& Get();

  // Lowers the distances for a point that has been taken, and returns the farthest point. `taken`
  // has the tree's axes.
  Farthest (*take)(const Sampling& sampling, const double* taken);
};

}  // namespace tfso::cpu
