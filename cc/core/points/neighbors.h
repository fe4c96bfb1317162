// Each query's k nearest points in its own sample, nearest first.
//
// Among the points 5, 1, 3 and 9 on a line, the query 2 has its three nearest at the indices 1, 2
// and 0, with the distances 1, 1 and 3. The lower index won the tie.
//
// Squared distances are summed in float64, axis by axis, and no product is fused. So every device
// ranks the points alike. A box's distance is rounded in the same steps, and so never exceeds that
// of a point inside it. Points over 1e154 apart are all infinitely far, and so tie.
#pragma once

#include "cc/core/kernel.h"
#include "cc/core/points/clouds.h"

namespace tfso {

// A neighbour is put in its place by moving all farther ones, so the work grows with k squared.
constexpr int64_t kMostNeighbors = 1024;

// Stands for a missing neighbour during a search. It loses every tie.
constexpr int64_t kNoNeighbor = INT32_MAX;

struct NeighborsArgs {
  // They have the same samples, axes and type, and fewer than kNoNeighbor points each. There is at
  // least one query.
  Clouds points, queries;
  bool are_the_same;  // Then the points alone are sorted.
  int64_t k;
  double squared_radius;  // A point at exactly this counts. It may be infinite.
  // Both are [queries.count, k]. An index counts from the start of its sample. A missing neighbour
  // has -1 and an infinite distance.
  int64_t* indices;
  void* distances;  // Of the points' type.

  TFSO_SHARED JointClouds ToSort() const {
    return are_the_same ? WithoutQueries(points) : JointClouds{points, queries};
  }

  TFSO_SHARED void Write(int64_t query, int64_t rank, int64_t index, double distance) const {
    const int64_t at = query * k + rank;
    indices[at] = index == kNoNeighbor ? -1 : index;
    if (index == kNoNeighbor) distance = INFINITY;
    if (points.is_float64) {
      static_cast<double*>(distances)[at] = distance;
    } else {
      static_cast<float*>(distances)[at] = float(distance);
    }
  }
};

TFSO_KERNEL(void NearestNeighbors(Device& device, const NeighborsArgs& args));

}  // namespace tfso
