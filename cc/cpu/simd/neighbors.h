// The inner loops of the search for neighbours. Each query of a group has a lane of its own.
#pragma once

#include "cc/cpu/simd/point_tree.h"

namespace tfso::cpu {

constexpr int kMostQueryLanes = 8;

struct QueryGroup {
  const double* coordinates;  // [axes, lanes]
  int64_t k;
  // [k, 2, lanes]: the squared distances and the indices of the best so far, in order. It is
  // aligned to a vector.
  double* best;
  int64_t offered;  // No lane has more neighbours than this yet.
};

struct NeighborLoops {
  // The loops for the chosen instruction set.
  static const NeighborLoops& Get();

  int lanes;

  void (*start)(QueryGroup& group, double squared_radius);
  // For a tree with nodes and points. `homes` has each lane's leaf on the curve, in rising order.
  void (*search_tree)(QueryGroup& group, const PointTree& tree, const double* homes);
  // Tries every point of these leaves.
  void (*search_leaves)(QueryGroup& group, const PointTree& tree, int64_t begin, int64_t end);
  // Replaces the squared distances by their roots.
  void (*finish)(QueryGroup& group);
};

}  // namespace tfso::cpu
