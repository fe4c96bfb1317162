#include "cc/core/points/features.h"

#include "cc/core/long_sum.h"
#include "gpu/grids/grid.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// Each site's points, in their given order. A `site` out of range counts as -1.
struct Members {
  const int64_t* points;  // Sorted by row.
  const int64_t* starts;  // [sites + 1]: where each row's points start.

  // The point whose value a selecting reduction takes from one channel. The site has a point.
  template <class T>
  __device__ int64_t Winner(Reduce reduce, int64_t row, const T* channel, int64_t channels) const {
    const int64_t begin = starts[row];
    const int64_t end = starts[row + 1];
    if (reduce == Reduce::kFirst) return points[begin];
    if (reduce == Reduce::kLast) return points[end - 1];
    if (reduce != Reduce::kMax) RefuseUnknown("reduce", int(reduce));
    int64_t best = points[begin];
    for (int64_t i = begin + 1; i < end; ++i) {
      if (Exceeds(RealOf<T>(channel[points[i] * channels]), RealOf<T>(channel[best * channels]))) {
        best = points[i];
      }
    }
    return best;
  }
};

Members Group(Device& device, PointMap map) {
  uint64_t* keys = device.Scratch<uint64_t>(map.points);
  int64_t* indices = device.Scratch<int64_t>(map.points);
  ForEach(device, map.points, [=] __device__(int64_t point) {
    keys[point] = map.site[point] < 0 ? map.sites : Min(map.site[point], map.sites);
    indices[point] = point;
  });
  const Sorted<uint64_t, int64_t> sorted =
      SortPairs(device, keys, indices, map.points, BitWidth(map.sites));
  int64_t* starts = device.Scratch<int64_t>(map.sites + 1);
  ForEach(device, map.sites + 1, [=] __device__(int64_t row) {
    starts[row] =
        PartitionPoint(map.points, [&](int64_t i) { return sorted.keys[i] < uint64_t(row); });
  });
  return {sorted.values, starts};
}

template <class T>
void Merge(Device& device, ReducePointsArgs args) {
  const Members members = Group(device, args.map);
  const int64_t channels = args.map.channels;
  ForEach(device, args.map.sites * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    const int64_t begin = members.starts[at.quotient];
    const int64_t end = members.starts[at.quotient + 1];
    const T* channel = static_cast<const T*>(args.values) + at.remainder;
    T& output = static_cast<T*>(args.output)[i];
    if (Selects(args.reduce) && begin < end) {
      output = channel[members.Winner(args.reduce, at.quotient, channel, channels) * channels];
      return;
    }
    LongSum<RealOf<T>> sum;
    for (int64_t m = begin; m < end; ++m) sum.Add(RealOf<T>(channel[members.points[m] * channels]));
    output = T(args.reduce == Reduce::kMean ? sum.DividedBy(Max(1, end - begin)) : sum.Total());
  });
}

template <class T>
void Distribute(Device& device, ReducePointsGradArgs args) {
  const int64_t channels = args.map.channels;
  device.Zero(args.output, args.map.points * channels * sizeof(T));
  if (args.map.sites == 0) return;
  const Members members = Group(device, args.map);
  ForEach(device, args.map.sites * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    const int64_t begin = members.starts[at.quotient];
    const int64_t end = members.starts[at.quotient + 1];
    T grad = static_cast<const T*>(args.grad)[i];
    T* channel = static_cast<T*>(args.output) + at.remainder;
    if (begin == end) return;
    if (Selects(args.reduce)) {
      const T* values = static_cast<const T*>(args.values) + at.remainder;
      const int64_t winner = members.Winner(args.reduce, at.quotient, values, channels);
      channel[winner * channels] = grad;
      return;
    }
    if (args.reduce == Reduce::kMean) grad = T(RealOf<T>(grad) / (end - begin));
    for (int64_t m = begin; m < end; ++m) channel[members.points[m] * channels] = grad;
  });
}

}  // namespace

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

void ReducePointsGrad(Device& device, const ReducePointsGradArgs& args) {
  WithType(args.map.dtype, [&](auto zero) { Distribute<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
