// The queries of a group lie close together, so they want mostly the same points. They walk the
// tree as one, and enter a node if any of them could gain from it.

#include "cc/cpu/simd/distances-inl.h"

static_assert(kDoubles <= kMostQueryLanes);

// A point as each query sees it, or the best that a node could hold.
struct Candidate {
  Doubles distance, index;
  Doubles just_below;  // The next double below `distance`.

  TFSO_INLINE Candidate(Doubles squared_distance, double given_index)
      : distance(squared_distance), index(Splat<Doubles>(given_index)) {
    const Doubles next = Doubles(Vector<int64_t>(distance) - 1);
    just_below = distance == 0 ? Splat<Doubles>(-1.0) : next;
  }

  // It is less than an entry's distance where this comes first: if it is nearer, or as near with a
  // lower index.
  TFSO_INLINE Doubles Against(Doubles other_index) const {
    return index < other_index ? just_below : distance;
  }
};

struct __attribute__((may_alias)) Entry {
  Doubles distance, index;
};

TFSO_INLINE Entry* EntriesOf(const QueryGroup& group) {
  return reinterpret_cast<Entry*>(group.best);
}

class BestSoFar {
 public:
  TFSO_INLINE explicit BestSoFar(QueryGroup& group)
      : entries_(EntriesOf(group)), last_(group.k - 1), offered_(group.offered) {}

  TFSO_INLINE Doubles WorstDistance() const { return entries_[last_].distance; }

  // A bit for each lane that would take it.
  TFSO_INLINE unsigned Wanting(const Candidate& candidate) const {
    return LanesBelow(candidate.Against(entries_[last_].index), WorstDistance());
  }

  // From the worst entry on, each moves down in the lanes where the candidate comes before it.
  TFSO_INLINE void Offer(const Candidate candidate) {
    Entry* const first = entries_;
    Entry* entry = first + Min(offered_++, last_);
    Doubles distance = entry->distance;
    // What this entry gets unless the one above moves down.
    Doubles index = candidate.Against(entry->index) < distance ? candidate.index : entry->index;
    const auto step_up = [&]() __attribute__((always_inline)) {
      const Entry above = entry[-1];
      const Doubles own = candidate.Against(above.index);
      *entry-- = {Smaller(distance, Larger(above.distance, candidate.distance)),
                  own < above.distance ? above.index : index};
      index = own < above.distance ? candidate.index : above.index;
      distance = above.distance;
    };
    bool moves_on = true;
    while (moves_on && entry - first >= kStepsBetweenExits) {
      TFSO_UNROLL for (int step = 0; step < kStepsBetweenExits; ++step) step_up();
      moves_on = LanesAtMost(candidate.distance, distance) != 0;
    }
    while (moves_on && entry != first) step_up();
    *entry = {Smaller(distance, candidate.distance), index};
  }

  // Offers those points of a leaf that some lane wants.
  TFSO_INLINE void OfferLeaf(const Doubles (&distances)[kLeafPoints], const double* indices) {
    const Doubles worst = WorstDistance();
    unsigned near = 0;
    TFSO_UNROLL for (int slot = 0; slot < kLeafPoints; ++slot) {
      near |= unsigned(LanesAtMost(distances[slot], worst) != 0) << slot;
    }
    for (; near != 0; near &= near - 1) {
      const int slot = __builtin_ctz(near);
      Offer({distances[slot], indices[slot]});
    }
  }

 private:
  // Leaving the loop early is a branch that cannot be predicted, and costs as much as a few steps.
  static constexpr int kStepsBetweenExits = 5;

  Entry* const entries_;
  const int64_t last_;
  int64_t& offered_;
};

void Start(QueryGroup& group, double squared_radius) {
  group.offered = 0;
  const Entry missing{Splat<Doubles>(squared_radius), Splat<Doubles>(double(kNoNeighbor))};
  for (int64_t rank = 0, k = group.k; rank < k; ++rank) EntriesOf(group)[rank] = missing;
}

class TreeSearch {
 public:
  TFSO_INLINE TreeSearch(QueryGroup& group, const PointTree& tree, const double* homes)
      : x_(Load<Doubles>(group.coordinates)),
        y_(Load<Doubles>(group.coordinates + kDoubles)),
        z_(Load<Doubles>(group.coordinates + 2 * kDoubles)),
        homes_(Load<Doubles>(homes)),
        tree_(tree),
        leaves_beside_home_(1 + group.k / 12),
        best_(group) {}

  // Boxes overlap, so they are a poor guide to the first points, and every point that comes too
  // early must be pushed out again. Those beside a query on the curve give it a tight bound at
  // once.
  void SearchAroundHomes() {
    int64_t searched_to = 0;
    for (int lane = 0; lane < kDoubles; ++lane) {
      const int64_t home = int64_t(homes_[lane]);
      const int64_t begin = Max(searched_to, home - leaves_beside_home_);
      const int64_t end = Min(tree_.full_leaves, home + leaves_beside_home_ + 1);
      // From the middle outwards.
      for (int64_t up = Max(home, begin), down = up - 1; up < end || down >= begin;) {
        const bool goes_up = up < end && (down < begin || up - home <= home - down);
        SearchLeaf(goes_up ? up++ : down--);
      }
      searched_to = end;
    }
  }

  // Searches the rest of the nodes in a block.
  void SearchBlock(int64_t block) {
    const NodeBlock& nodes = tree_.blocks[block];
    const int64_t first_leaf = block * kBlockNodes - tree_.leaves;
    const Doubles worst = best_.WorstDistance();
    Doubles distances[kBlockNodes];
    unsigned near = 0;
    TFSO_UNROLL for (int n = 0; n < kBlockNodes; ++n) {
      const auto gap = [&](Doubles value, int axis) __attribute__((always_inline)) {
        return Gap(value, Splat<Doubles>(nodes.low[axis][n]), Splat<Doubles>(nodes.high[axis][n]));
      };
      distances[n] = SquaredLength(gap(x_, 0), gap(y_, 1), gap(z_, 2));
      near |= unsigned(LanesAtMost(distances[n], worst) != 0) << n;
    }
    while (near != 0) {
      const int n = NearestOf(distances, near);
      near ^= 1u << n;
      const int64_t leaf = first_leaf + n;
      if (best_.Wanting({distances[n], nodes.least_index[n]}) == 0) continue;
      if (leaf < 0) {
        SearchBlock(block * kBlockNodes + n);
      } else if (!IsAroundHome(leaf)) {
        SearchLeaf(leaf);
      }
    }
  }

 private:
  // For the middle query. Of equals it takes the first, which has the lower indices of equal
  // points.
  TFSO_INLINE static int NearestOf(const Doubles (&distances)[kBlockNodes], unsigned nodes) {
    // The bits of a distance rise with it. Its last three make way for the node's number.
    uint64_t nearest = UINT64_MAX;
    TFSO_UNROLL for (int n = 0; n < kBlockNodes; ++n) {
      const uint64_t bits = BitCast<uint64_t>(double(distances[n][kDoubles / 2]));
      nearest = std::min(nearest, (bits & ~uint64_t{7}) | n | (uint64_t(nodes >> n & 1) - 1));
    }
    return nearest & 7;
  }

  TFSO_INLINE bool IsAroundHome(int64_t leaf) const {
    const Doubles steps = homes_ - double(leaf);
    return LanesAtMost(Larger(steps, -steps), Splat<Doubles>(double(leaves_beside_home_))) != 0;
  }

  TFSO_INLINE void SearchLeaf(int64_t leaf) {
    const double* values = tree_.points + leaf * (kTreeAxes + 1) * kLeafPoints;
    Doubles distances[kLeafPoints];
    TFSO_UNROLL for (int slot = 0; slot < kLeafPoints; ++slot) {
      distances[slot] = SquaredLength(x_ - values[slot], y_ - values[kLeafPoints + slot],
                                      z_ - values[2 * kLeafPoints + slot]);
    }
    best_.OfferLeaf(distances, values + kTreeAxes * kLeafPoints);
  }

  const Doubles x_, y_, z_, homes_;
  const PointTree tree_;
  const int64_t leaves_beside_home_;
  BestSoFar best_;
};

void SearchTree(QueryGroup& group, const PointTree& tree, const double* homes) {
  TreeSearch search(group, tree, homes);
  search.SearchAroundHomes();
  search.SearchBlock(0);
}

void SearchLeaves(QueryGroup& group, const PointTree& given, int64_t begin, int64_t end) {
  const PointTree tree = given;
  const double* coordinates = group.coordinates;
  BestSoFar best(group);
  for (int64_t leaf = begin; leaf < end; ++leaf) {
    const double* values = tree.Leaf(leaf);
    Doubles distances[kLeafPoints] = {};
    for (int64_t axis = 0; axis < tree.axes; ++axis, values += kLeafPoints) {
      const Doubles own = Load<Doubles>(coordinates + axis * kDoubles);
      TFSO_UNROLL for (int slot = 0; slot < kLeafPoints; ++slot) {
        distances[slot] += (own - values[slot]) * (own - values[slot]);
      }
    }
    best.OfferLeaf(distances, values);
  }
}

void Finish(QueryGroup& group) {
  for (int64_t rank = 0; rank < group.k; ++rank) {
    Entry& entry = EntriesOf(group)[rank];
    entry.distance = SquareRoot(entry.distance);
  }
}

constexpr NeighborLoops kLoops = {kDoubles, Start, SearchTree, SearchLeaves, Finish};
