// All values are sorted by size, and then stably by their group, which is a channel of a site.
// Equal values of a group then stand together, with the first point in front.
#include "cc/core/points/modes.h"

#include "gpu/grids/grid.cuh"
#include "gpu/grids/search.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

struct Runs {
  int64_t count, groups;
  FloatValues values;
  Sorted<uint64_t, int64_t> sorted;  // Groups, and indices in `values`.

  // The length of the run of equal values that starts at `i`, or 0 if none does.
  __device__ int64_t LengthFrom(int64_t i) const {
    const uint64_t group = sorted.keys[i];
    const uint64_t key = ValueKey(values[sorted.values[i]]);
    const auto is_same = [&](int64_t other) {
      return sorted.keys[other] == group && ValueKey(values[sorted.values[other]]) == key;
    };
    if (group == uint64_t(groups) || (i > 0 && is_same(i - 1))) return 0;
    return PartitionPointNear(0, count - i, [&](int64_t step) { return is_same(i + step); });
  }
};

Runs SortIntoRuns(Device& device, PointMap map, FloatValues values) {
  const int64_t count = map.points * map.channels;
  const int64_t groups = map.sites * map.channels;
  uint64_t* keys = device.Scratch<uint64_t>(count);
  int64_t* indices = device.Scratch<int64_t>(count);
  ForEach(device, count, [=] __device__(int64_t i) {
    keys[i] = ValueKey(values[i]);
    indices[i] = i;
  });
  const int64_t* by_value = SortPairs(device, keys, indices, count, 64).values;
  ForEach(device, count, [=] __device__(int64_t i) {
    const Division at(by_value[i], map.channels);
    const int64_t row = map.site[at.quotient];
    keys[i] = row >= 0 && row < map.sites ? row * map.channels + at.remainder : groups;
  });
  return {count, groups, values, SortPairs(device, keys, by_value, count, BitWidth(groups))};
}

}  // namespace

void FindModes(Device& device, const PointMap& map, const void* values, int64_t* winners) {
  const Runs runs = SortIntoRuns(device, map, {map.dtype, values});
  int64_t* longest = device.Scratch<int64_t>(runs.groups);
  device.Zero(longest, runs.groups * sizeof(int64_t));
  device.Fill(winners, kNoFaultByte, runs.groups * sizeof(int64_t));
  ForEach(device, runs.count, [=] __device__(int64_t i) {
    const int64_t length = runs.LengthFrom(i);
    if (length > 0) Raise(longest + runs.sorted.keys[i], length);
  });
  ForEach(device, runs.count, [=] __device__(int64_t i) {
    const int64_t length = runs.LengthFrom(i);
    const uint64_t group = runs.sorted.keys[i];
    if (length > 0 && length == longest[group]) Lower(winners + group, i);
  });
  const int64_t channels = map.channels;
  ForEach(device, runs.groups, [=] __device__(int64_t group) {
    const int64_t start = winners[group];
    winners[group] = start == kNoFault ? -1 : runs.sorted.values[start] / channels;
  });
}

}  // namespace tfso::gpu
