// Only sums, maxima and modes need a sort, to bring each site's points together. Integer atomics
// give a site's count and its first or last point, with the same result in any order.
#include "cc/core/points/features.h"

#include "cc/core/points/modes.h"
#include "gpu/grids/grid.cuh"
#include "gpu/grids/search.cuh"
#include "gpu/groups.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// A point's row. A `site` out of range counts as -1.
__device__ int64_t RowOf(const PointMap& map, int64_t point) {
  const int64_t row = map.site[point];
  return row >= 0 && row < map.sites ? row : -1;
}

// A source for MergeGroups: each site's points, in their given order.
template <class T, class Key, class Index>
struct PointsBySite {
  PointMap map;
  const T* values;
  Sorted<Key, Index> sorted;  // Rows, and their points.

  __device__ Members MembersOf(int64_t row) const {
    const Key* rows = sorted.keys;
    const int64_t begin = PartitionPoint(map.points, [&](int64_t i) { return rows[i] < Key(row); });
    return {begin,
            PartitionPointNear(begin, map.points, [&](int64_t i) { return rows[i] <= Key(row); })};
  }
  // In `values`, or in their gradient.
  __device__ int64_t IndexOf(int64_t member, int64_t channel) const {
    return sorted.values[member] * map.channels + channel;
  }
  __device__ RealOf<T> Value(int64_t member, int64_t channel) const {
    return RealOf<T>(values[IndexOf(member, channel)]);
  }
};

// The source for WeightedSums.
template <class Points>
struct Weighted : Points {
  int64_t corners;
  const double* weights;

  __device__ auto Value(int64_t member, int64_t channel) const {
    using Real = decltype(Points::Value(member, channel));
    const int64_t point = this->sorted.values[member];
    const int64_t row = Division(point, corners).quotient;
    return Real(weights[point]) * Real(this->values[row * this->map.channels + channel]);
  }
};

template <class Key, class Index>
Sorted<Key, Index> SortBySite(Device& device, PointMap map) {
  Key* keys = device.Scratch<Key>(map.points);
  Index* indices = device.Scratch<Index>(map.points);
  ForEach(device, map.points, [=] __device__(int64_t point) {
    const int64_t row = RowOf(map, point);
    keys[point] = Key(row < 0 ? map.sites : row);
    indices[point] = Index(point);
  });
  return SortPairs(device, keys, indices, map.points, BitWidth(map.sites));
}

// Calls `body` with a PointsBySite.
template <class T, class Body>
void WithPointsBySite(Device& device, const PointMap& map, const void* values, Body body) {
  WithSortTypes(BitWidth(map.sites), map.points, [&](auto key, auto index) {
    using Key = decltype(key);
    using Index = decltype(index);
    body(PointsBySite<T, Key, Index>{map, static_cast<const T*>(values),
                                     SortBySite<Key, Index>(device, map)});
  });
}

template <class T, class Points>
void WriteSums(Device& device, Points points, bool averages, T* output) {
  using Real = RealOf<T>;
  const PointMap map = points.map;
  MergeGroups<Summing<Real>>(
      device, map.sites, map.points, map.channels, points,
      [=] __device__(int64_t row, int64_t channel, int64_t count, double sum) {
        const int64_t divisor = averages ? Max(1, count) : 1;
        // The sum of one run is exact in Real, whose division is far quicker.
        const Real result = count <= kSumRun ? Real(sum) / divisor : Real(sum / divisor);
        output[row * map.channels + channel] = T(result);
      });
}

template <class T, class Points>
void WriteMaxima(Device& device, Points points, T* output) {
  const PointMap map = points.map;
  MergeGroups<Ranking<RealOf<T>>>(
      device, map.sites, map.points, map.channels, points,
      [=] __device__(int64_t row, int64_t channel, int64_t count, Maximum<RealOf<T>> maximum) {
        output[row * map.channels + channel] =
            count == 0 ? T(0.0f) : points.values[points.IndexOf(maximum.member, channel)];
      });
}

template <class T, class Points>
void PassToMaxima(Device& device, Points points, const T* grad, T* output) {
  const PointMap map = points.map;
  MergeGroups<Ranking<RealOf<T>>>(
      device, map.sites, map.points, map.channels, points,
      [=] __device__(int64_t row, int64_t channel, int64_t count, Maximum<RealOf<T>> maximum) {
        if (count == 0) return;
        output[points.IndexOf(maximum.member, channel)] = grad[row * map.channels + channel];
      });
}

// The point that a site takes a channel from. A site that has none gets a number that is no
// point's.
struct Chosen {
  const int64_t* points;  // [sites, width]
  int64_t width;          // The channels, or 1 if they share a point.

  __device__ int64_t Of(int64_t row, int64_t channel) const {
    return points[row * width + (width == 1 ? 0 : channel)];
  }
};

Chosen ChoosePoints(Device& device, PointMap map, Reduce reduce, const void* values) {
  if (reduce == Reduce::kMode) {
    int64_t* winners = device.Scratch<int64_t>(map.sites, map.channels);
    FindModes(device, map, values, winners);
    return {winners, map.channels};
  }
  const bool takes_first = reduce == Reduce::kFirst;
  int64_t* chosen = device.Scratch<int64_t>(map.sites);
  device.Fill(chosen, takes_first ? kNoFaultByte : 0xff, map.sites * sizeof(int64_t));
  ForEach(device, map.points, [=] __device__(int64_t i) {
    // The likely winners go first, which lets most of the others skip their atomic.
    const int64_t point = takes_first ? i : map.points - 1 - i;
    const int64_t row = RowOf(map, point);
    if (row < 0) return;
    if (takes_first) {
      Lower(chosen + row, point);
    } else {
      Raise(chosen + row, point);
    }
  });
  return {chosen, 1};
}

const int64_t* CountPoints(Device& device, PointMap map) {
  int64_t* counts = device.Scratch<int64_t>(map.sites);
  device.Zero(counts, map.sites * sizeof(int64_t));
  ForEach(device, map.points, [=] __device__(int64_t point) {
    const int64_t row = RowOf(map, point);
    if (row >= 0) atomicAdd(reinterpret_cast<unsigned long long*>(counts + row), 1ull);
  });
  return counts;
}

template <class T>
void WriteChosen(Device& device, PointMap map, Chosen chosen, const T* values, T* output) {
  ForEach(device, map.sites * map.channels, [=] __device__(int64_t i) {
    const Division at(i, map.channels);
    const int64_t point = chosen.Of(at.quotient, at.remainder);
    const bool exists = point >= 0 && point < map.points;
    output[i] = exists ? values[point * map.channels + at.remainder] : T(0.0f);
  });
}

// Gives each point its site's gradient. That is divided by `counts`, and goes only to the `chosen`
// point, unless they are null.
template <class T>
void PassToPoints(Device& device, PointMap map, const int64_t* counts, Chosen chosen, const T* grad,
                  T* output) {
  ForEach(device, map.points * map.channels, [=] __device__(int64_t i) {
    const Division at(i, map.channels);
    const int64_t row = RowOf(map, at.quotient);
    if (row < 0 || (chosen.points && chosen.Of(row, at.remainder) != at.quotient)) {
      output[i] = T(0.0f);
      return;
    }
    const T whole = grad[row * map.channels + at.remainder];
    output[i] = counts ? T(RealOf<T>(whole) / counts[row]) : whole;
  });
}

template <class T>
void Merge(Device& device, const ReducePointsArgs& args) {
  const PointMap& map = args.map;
  T* output = static_cast<T*>(args.output);
  switch (args.reduce) {
    case Reduce::kSum:
    case Reduce::kMean:
      return WithPointsBySite<T>(device, map, args.values, [&](auto points) {
        WriteSums(device, points, args.reduce == Reduce::kMean, output);
      });
    case Reduce::kMax:
      return WithPointsBySite<T>(device, map, args.values,
                                 [&](auto points) { WriteMaxima(device, points, output); });
    case Reduce::kFirst:
    case Reduce::kLast:
    case Reduce::kMode:
      return WriteChosen(device, map, ChoosePoints(device, map, args.reduce, args.values),
                         static_cast<const T*>(args.values), output);
  }
  RefuseUnknown("reduce", int(args.reduce));
}

template <class T>
void Distribute(Device& device, const ReducePointsGradArgs& args) {
  const PointMap& map = args.map;
  const T* grad = static_cast<const T*>(args.grad);
  T* output = static_cast<T*>(args.output);
  const int64_t bytes = map.points * map.channels * sizeof(T);
  if (map.sites == 0) return device.Zero(output, bytes);
  switch (args.reduce) {
    case Reduce::kSum:
      return PassToPoints(device, map, nullptr, Chosen{}, grad, output);
    case Reduce::kMean:
      return PassToPoints(device, map, CountPoints(device, map), Chosen{}, grad, output);
    case Reduce::kMax:
      device.Zero(output, bytes);
      return WithPointsBySite<T>(device, map, args.values,
                                 [&](auto points) { PassToMaxima(device, points, grad, output); });
    case Reduce::kFirst:
    case Reduce::kLast:
    case Reduce::kMode:
      return PassToPoints(device, map, nullptr, ChoosePoints(device, map, args.reduce, args.values),
                          grad, output);
  }
  RefuseUnknown("reduce", int(args.reduce));
}

// In the sorted order, a point comes too late if the one `most` places before it has its site.
template <class Key, class Index>
void WriteFirstPoints(Device& device, PointMap map, int64_t most, int64_t* output) {
  const Sorted<Key, Index> sorted = SortBySite<Key, Index>(device, map);
  ForEach(device, map.points, [=] __device__(int64_t i) {
    const bool is_late = i >= most && sorted.keys[i - most] == sorted.keys[i];
    output[sorted.values[i]] = is_late ? -1 : RowOf(map, sorted.values[i]);
  });
}

}  // namespace

void FirstPoints(Device& device, const PointMap& map, int64_t most, int64_t* output) {
  WithSortTypes(BitWidth(map.sites), map.points, [&](auto key, auto index) {
    WriteFirstPoints<decltype(key), decltype(index)>(device, map, most, output);
  });
}

void CheckPointSites(Device& device, const PointMap& given) {
  const PointMap map = given;
  if (map.points == 0) return;
  int64_t* bad_point = NewReport<int64_t>(device);
  ForEach(device, map.points, [=] __device__(int64_t point) {
    if (map.site[point] < -1 || map.site[point] >= map.sites) Lower(bad_point, point);
  });
  const int64_t point = Fetch(device, bad_point);
  if (point != kNoFault) RefuseSite(point, Fetch(device, map.site + point), map.sites);
}

void ReducePoints(Device& device, const ReducePointsArgs& args) {
  WithType(args.map.dtype, [&](auto zero) { Merge<decltype(zero)>(device, args); });
}

void WeightedSums(Device& device, const WeightedSumsArgs& args) {
  WithType(args.map.dtype, [&](auto zero) {
    using T = decltype(zero);
    WithPointsBySite<T>(device, args.map, args.values, [&](auto points) {
      const Weighted<decltype(points)> weighted{points, args.corners, args.weights};
      WriteSums(device, weighted, false, static_cast<T*>(args.output));
    });
  });
}

void ReducePointsGrad(Device& device, const ReducePointsGradArgs& args) {
  WithType(args.map.dtype, [&](auto zero) { Distribute<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
