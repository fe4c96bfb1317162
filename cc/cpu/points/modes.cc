#include "cc/core/points/modes.h"

#include "cc/core/exact_floats.h"
#include "cc/cpu/device.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {
namespace {

struct KeyedPoint {
  uint64_t key;
  int64_t point;

  bool operator<(const KeyedPoint& other) const {
    return key != other.key ? key < other.key : point < other.point;
  }
};

// The first point of the first of the longest runs of equal keys.
int64_t FirstOfLongestRun(const KeyedPoint* sorted, int64_t count) {
  int64_t best = 0;
  int64_t longest = 0;
  int64_t start = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (HasNewKey(sorted, i)) start = i;
    if (i + 1 - start <= longest) continue;
    longest = i + 1 - start;
    best = start;
  }
  return sorted[best].point;
}

}  // namespace

void FindModes(Device& device, const PointMap& map, const void* given, int64_t* winners) {
  const ExactFloats exact;  // Or all tiny numbers would count as one value.
  CheckPointSites(device, map);
  KeyedPoint* items = device.Scratch<KeyedPoint>(map.points);
  for (int64_t point = 0; point < map.points; ++point) {
    items[point] = {uint64_t(map.site[point] < 0 ? map.sites : map.site[point]), point};
  }
  const KeyedPoint* by_site = SortByKey(device, items, map.points, map.sites);
  KeyedPoint* by_value = device.Scratch<KeyedPoint>(map.points);
  const FloatValues values{map.dtype, given};

  device.ParallelRanges(map.sites, kRowGrain, [&](int64_t first, int64_t last) {
    int64_t end =
        PartitionPoint(map.points, [&](int64_t i) { return by_site[i].key < uint64_t(first); });
    for (int64_t row = first; row < last; ++row) {
      const int64_t begin = end;
      while (end < map.points && by_site[end].key == uint64_t(row)) ++end;
      for (int64_t c = 0; c < map.channels; ++c) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t point = by_site[i].point;
          by_value[i] = {ValueKey(values[point * map.channels + c]), point};
        }
        std::sort(by_value + begin, by_value + end);
        winners[row * map.channels + c] =
            begin == end ? -1 : FirstOfLongestRun(by_value + begin, end - begin);
      }
    }
  });
}

}  // namespace tfso::cpu
