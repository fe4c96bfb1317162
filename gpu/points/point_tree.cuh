// All samples' points in one tree of boxes, which is built without a wait.
//
// Points are sorted by sample and then along a curve, and a point's place is its index in that
// order. So a sample has the same places as rows, with its padding last. The tree is a complete
// binary one: node 1 is the root, node n has the children 2n and 2n + 1, and leaf i is node
// `leaves + i`. A node may hold the points of several samples, which only widens its box.
#pragma once

#include "cc/core/points/clouds.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

constexpr int kLeafPoints = 8;

struct alignas(16) TreePoint {
  double at[kTreeAxes];  // NaN for padding.
  int64_t index;         // Within its sample.

  __device__ double SquaredDistanceTo(const double* other) const {
    const double x = other[0] - at[0], y = other[1] - at[1], z = other[2] - at[2];
    return x * x + y * y + z * z;
  }
};

// Without real points, its low corner is at infinity and its high one at minus infinity.
struct alignas(16) TreeNode {
  double low[kTreeAxes], high[kTreeAxes];
  int64_t least_index;  // Of its points. With it, a search can rule out ties.

  __device__ double SquaredDistanceTo(const double* point) const {
    double sum = 0;
    TFSO_UNROLL_DEVICE for (int a = 0; a < kTreeAxes; ++a) {
      const double gap = fmax(fmax(low[a] - point[a], point[a] - high[a]), 0.0);
      sum += gap * gap;
    }
    return sum;
  }
};

// A query, and how many places come before it on the curve.
struct QueryOnCurve {
  uint32_t row, home;
};

struct PointTree {
  int64_t leaves;  // A power of two, from 4 up.
  const TreePoint* points;
  const TreeNode* nodes;
  const QueryOnCurve* queries;  // In order along the curve, if there are any.
};

// The clouds have at most kTreeAxes axes, and at least one point or query.
PointTree BuildTree(Device& device, const JointClouds& clouds);

}  // namespace tfso::gpu
