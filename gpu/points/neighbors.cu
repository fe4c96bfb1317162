// A thread searches for one query. Its neighbours in the warp have the queries beside it on the
// curve, and so mostly walk the same nodes.
#include "cc/core/points/neighbors.h"

#include "gpu/points/point_tree.cuh"

namespace tfso::gpu {
namespace {

// Every thread's best so far, as [k, threads], so that a warp reads each rank together.
struct BestLists {
  int64_t k, threads;
  double* distances;  // Squared.
  int32_t* indices;

  BestLists(Device& device, const NeighborsArgs& args)
      : k(args.k),
        threads(args.queries.count),
        distances(device.Scratch<double>(k, threads)),
        indices(device.Scratch<int32_t>(k, threads)) {}
};

class BestSoFar {
 public:
  __device__ BestSoFar(const BestLists& lists, int64_t thread, double squared_radius)
      : distances_(lists.distances + thread),
        indices_(lists.indices + thread),
        step_(lists.threads),
        k_(lists.k),
        worst_distance_(squared_radius) {}

  // NaN is never wanted.
  __device__ bool Wants(double distance, int64_t index) const {
    return distance < worst_distance_ || (distance == worst_distance_ && index < worst_index_);
  }

  __device__ void Offer(double distance, int64_t index) {
    if (!Wants(distance, index)) return;
    int64_t rank = count_ < k_ ? count_++ : k_ - 1;
    for (; rank > 0; --rank) {
      const double above = distances_[(rank - 1) * step_];
      const int32_t index_above = indices_[(rank - 1) * step_];
      if (above < distance || (above == distance && index_above < index)) break;
      Set(rank, above, index_above);
    }
    Set(rank, distance, int32_t(index));
    if (count_ < k_) return;
    worst_distance_ = distances_[(k_ - 1) * step_];
    worst_index_ = indices_[(k_ - 1) * step_];
  }

  __device__ void Write(const NeighborsArgs& args, int64_t query) const {
    for (int64_t rank = 0; rank < k_; ++rank) {
      const bool is_found = rank < count_;
      args.Write(query, rank, is_found ? indices_[rank * step_] : kNoNeighbor,
                 is_found ? std::sqrt(distances_[rank * step_]) : 0);
    }
  }

 private:
  __device__ void Set(int64_t rank, double distance, int32_t index) {
    distances_[rank * step_] = distance;
    indices_[rank * step_] = index;
  }

  double* const distances_;
  int32_t* const indices_;
  const int64_t step_, k_;
  int64_t count_ = 0;
  double worst_distance_;
  int64_t worst_index_ = kNoNeighbor;
};

// Searches the places from `begin` to `end`, which are one sample's.
__device__ void SearchTree(const PointTree& tree, const double* query, int64_t begin, int64_t end,
                           int64_t home, int64_t k, BestSoFar& best) {
  const auto offer = [&](int64_t place) {
    const TreePoint point = tree.points[place];
    best.Offer(point.SquaredDistanceTo(query), point.index);
  };
  // The points beside the query on the curve give a tight bound at once. Boxes overlap, and would
  // be a poor guide to the first ones.
  const int64_t near_begin = Max(begin, home - k - 4), near_end = Min(end, home + k + 4);
  for (int64_t step = 0; step < Max(near_end - home, home - near_begin); ++step) {
    if (home + step < near_end) offer(home + step);
    if (home - 1 - step >= near_begin) offer(home - 1 - step);
  }

  const int leaf_level = 31 - __clz(unsigned(tree.leaves));
  uint32_t waiting[32];  // One sibling for each level, and one more.
  int waiting_count = 0;
  waiting[waiting_count++] = 1;
  while (waiting_count > 0) {
    const uint32_t node = waiting[--waiting_count];
    const int height = leaf_level - (31 - __clz(node));
    const int64_t first = ((int64_t{node} << height) - tree.leaves) * kLeafPoints;
    const int64_t from = Max(begin, first), to = Min(end, first + (int64_t{kLeafPoints} << height));
    if (from >= to || (from >= near_begin && to <= near_end)) continue;
    const TreeNode box = tree.nodes[node];
    if (!best.Wants(box.SquaredDistanceTo(query), box.least_index)) continue;
    if (height == 0) {
      for (int64_t place = from; place < to; ++place) {
        if (place < near_begin || place >= near_end) offer(place);
      }
      continue;
    }
    // The nearer child comes first. In a tie that is the left one, which has the lower indices of
    // any equal points.
    const bool is_right_nearer = tree.nodes[2 * node + 1].SquaredDistanceTo(query) <
                                 tree.nodes[2 * node].SquaredDistanceTo(query);
    waiting[waiting_count++] = 2 * node + !is_right_nearer;
    waiting[waiting_count++] = 2 * node + is_right_nearer;
  }
}

void SearchWithTree(Device& device, NeighborsArgs args, BestLists lists) {
  const PointTree tree = BuildTree(device, args.ToSort());
  ForEach(device, args.queries.count, [=] __device__(int64_t i) {
    // Sorted queries have the same sample at each index as the given ones.
    const int64_t sample = args.queries.SampleOf(i);
    const int64_t begin = args.points.Begin(sample), end = args.points.Begin(sample + 1);
    const int64_t row = tree.queries ? tree.queries[i].row : begin + tree.points[i].index;
    BestSoFar best(lists, i, args.squared_radius);
    if (args.queries.IsReal(row)) {
      double query[kTreeAxes];
      for (int a = 0; a < kTreeAxes; ++a) query[a] = PaddedAt(args.queries, row, a);
      SearchTree(tree, query, begin, end, tree.queries ? tree.queries[i].home : i, args.k, best);
    }
    best.Write(args, row);
  });
}

// A warp's threads read the same point at once, and each value of a query serves a block of points.
void SearchAllPoints(Device& device, NeighborsArgs args, BestLists lists) {
  constexpr int kBlock = 8;
  bool* is_real = device.Scratch<bool>(args.points.count);
  ForEach(device, args.points.count,
          [=] __device__(int64_t point) { is_real[point] = args.points.IsReal(point); });
  ForEach(device, args.queries.count, [=] __device__(int64_t query) {
    const int64_t sample = args.queries.SampleOf(query);
    const int64_t begin = args.points.Begin(sample);
    const int64_t end = args.queries.IsReal(query) ? args.points.Begin(sample + 1) : begin;
    BestSoFar best(lists, query, args.squared_radius);
    for (int64_t first = begin; first < end; first += kBlock) {
      double distances[kBlock] = {};
      for (int64_t axis = 0; axis < args.points.axes; ++axis) {
        const double own = args.queries.At(query, axis);
        TFSO_UNROLL_DEVICE for (int i = 0; i < kBlock; ++i) {
          const double step = own - args.points.At(Min(first + i, end - 1), axis);
          distances[i] += step * step;
        }
      }
      TFSO_UNROLL_DEVICE for (int i = 0; i < kBlock; ++i) {
        if (first + i < end && is_real[first + i]) best.Offer(distances[i], first + i - begin);
      }
    }
    best.Write(args, query);
  });
}

}  // namespace

void NearestNeighbors(Device& device, const NeighborsArgs& args) {
  const auto search = args.points.axes <= kTreeAxes ? SearchWithTree : SearchAllPoints;
  search(device, args, BestLists(device, args));
}

}  // namespace tfso::gpu
