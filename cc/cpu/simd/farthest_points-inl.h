// A taken point changes only the nodes that are nearer to it than their own farthest point is to
// the earlier ones. Each of a block's eight nodes has a lane.

#include "cc/cpu/simd/distances-inl.h"

static_assert(kLeafPoints == kBlockNodes);
constexpr int kEightVectors = kLeafPoints / kDoubles;
using Eight = Doubles[kEightVectors];

template <bool kLargest, int kWidth = kDoubles>
TFSO_INLINE double ExtremeLane(typename VectorOf<double, kWidth>::Type lanes) {
  if constexpr (kWidth == 2) {
    return (kLargest ? lanes[0] > lanes[1] : lanes[0] < lanes[1]) ? lanes[0] : lanes[1];
  } else {
    typename VectorOf<double, kWidth / 2>::Type halves[2];
    std::memcpy(halves, &lanes, sizeof(lanes));
    const auto [low, high] = halves;
    return ExtremeLane<kLargest, kWidth / 2>(kLargest ? (low > high ? low : high)
                                                      : (low < high ? low : high));
  }
}

TFSO_INLINE Farthest FarthestOf(const Eight& distances, const Eight& indices) {
  Doubles largest = distances[0], least = Splat<Doubles>(double(INFINITY));
  TFSO_UNROLL for (int v = 1; v < kEightVectors; ++v) largest = Larger(largest, distances[v]);
  const double distance = ExtremeLane<true>(largest);
  TFSO_UNROLL for (int v = 0; v < kEightVectors; ++v) {
    least = distances[v] == distance ? Smaller(least, indices[v]) : least;
  }
  return {distance, ExtremeLane<false>(least)};
}

// kAxes is 0 if the tree's axes are not known when this is compiled.
template <int kAxes>
TFSO_INLINE Farthest LowerLeaf(const Sampling& sampling, int64_t leaf, const double* taken) {
  const int64_t axes = kAxes ? kAxes : sampling.tree.axes;
  const double* values = sampling.tree.points + leaf * (axes + 1) * kLeafPoints;
  Eight distances, indices;
  TFSO_UNROLL for (int v = 0; v < kEightVectors; ++v) {
    Doubles sum{};
    for (int64_t axis = 0; axis < axes; ++axis) {
      const Doubles step = Load<Doubles>(values + axis * kLeafPoints + v * kDoubles) - taken[axis];
      sum = axis == 0 ? step * step : sum + step * step;
    }
    double* kept = sampling.distances + leaf * kLeafPoints + v * kDoubles;
    distances[v] = Smaller(sum, Load<Doubles>(kept));  // The NaN of an empty slot loses.
    Store(distances[v], kept);
    indices[v] = Load<Doubles>(values + axes * kLeafPoints + v * kDoubles);
  }
  return FarthestOf(distances, indices);
}

template <int kBytes>
TFSO_INLINE void Prefetch(const void* start) {
  TFSO_UNROLL for (int at = 0; at < kBytes; at += 64) {
    __builtin_prefetch(static_cast<const char*>(start) + at);
  }
}

TFSO_INLINE void PrefetchNode(const Sampling& sampling, int64_t node) {
  const int64_t leaf = node - sampling.tree.leaves;
  if (leaf >= 0) {
    constexpr int kValues = (kTreeAxes + 1) * kLeafPoints;
    Prefetch<kValues * sizeof(double)>(sampling.tree.points + leaf * kValues);
    Prefetch<kLeafPoints * sizeof(double)>(sampling.distances + leaf * kLeafPoints);
  } else {
    Prefetch<offsetof(NodeBlock, least_index)>(sampling.tree.blocks + node);
    Prefetch<sizeof(FarthestOfBlock)>(sampling.farthest + node);
  }
}

Farthest LowerBlock(const Sampling& sampling, int64_t block, const double* taken) {
  const NodeBlock& boxes = sampling.tree.blocks[block];
  FarthestOfBlock& kept = sampling.farthest[block];
  Eight distances, indices;
  unsigned changing = 0;
  TFSO_UNROLL for (int v = 0; v < kEightVectors; ++v) {
    const auto gap = [&](int axis) __attribute__((always_inline)) {
      return Gap(Splat<Doubles>(taken[axis]), Load<Doubles>(boxes.low[axis] + v * kDoubles),
                 Load<Doubles>(boxes.high[axis] + v * kDoubles));
    };
    distances[v] = Load<Doubles>(kept.distance + v * kDoubles);
    indices[v] = Load<Doubles>(kept.index + v * kDoubles);
    changing |= LanesBelow(SquaredLength(gap(0), gap(1), gap(2)), distances[v]) << v * kDoubles;
  }
  // Each step goes to another part of the cloud, so a large one misses the cache every time.
  for (unsigned left = changing; left != 0; left &= left - 1) {
    PrefetchNode(sampling, block * kBlockNodes + __builtin_ctz(left));
  }
  for (; changing != 0; changing &= changing - 1) {
    const int lane = __builtin_ctz(changing);
    const int64_t node = block * kBlockNodes + lane, leaf = node - sampling.tree.leaves;
    const Farthest found =
        leaf >= 0 ? LowerLeaf<kTreeAxes>(sampling, leaf, taken) : LowerBlock(sampling, node, taken);
    // A store of one lane would stall the next load of the whole vector.
    constexpr double kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    TFSO_UNROLL for (int v = 0; v < kEightVectors; ++v) {
      const Doubles numbers = Load<Doubles>(kLaneNumbers + v * kDoubles);
      distances[v] = numbers == double(lane) ? Splat<Doubles>(found.distance) : distances[v];
      indices[v] = numbers == double(lane) ? Splat<Doubles>(found.index) : indices[v];
    }
  }
  TFSO_UNROLL for (int v = 0; v < kEightVectors; ++v) {
    Store(distances[v], kept.distance + v * kDoubles);
    Store(indices[v], kept.index + v * kDoubles);
  }
  return FarthestOf(distances, indices);
}

Farthest Take(const Sampling& sampling, const double* taken) {
  if (sampling.tree.blocks) return LowerBlock(sampling, 0, taken);
  // Without nodes the points are in their given order, so the first of equals has the lowest index.
  Farthest farthest{-1, 0};
  for (int64_t leaf = 0; leaf < sampling.tree.full_leaves; ++leaf) {
    const Farthest found = LowerLeaf<0>(sampling, leaf, taken);
    if (found.distance > farthest.distance) farthest = found;
  }
  return farthest;
}

constexpr FarthestLoops kLoops = {Take};
