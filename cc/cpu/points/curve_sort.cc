// A run is a stretch of points that is still to be sorted: at first a sample, and later the points
// that shared a cell. All threads work on one long run together, and each takes short runs alone.
#include "cc/cpu/points/curve_sort.h"

#include <vector>

#include "cc/cpu/sort.h"

namespace tfso::cpu {
namespace {

// The order within so few points would not make any leaf smaller.
constexpr int64_t kLongestUnsortedRun = 8;
constexpr int64_t kLongestShortRun = 4 * kRowGrain;
constexpr uint32_t kLargestKey = (1u << kTreeAxes * kCellBits) - 1;

struct Run {
  CurvePoint* points;
  CurvePoint* spare;  // As much memory again, for the sort.
  int64_t count;

  Run Part(int64_t begin, int64_t end) const {
    return {points + begin, spare + begin, end - begin};
  }
};

struct CurveCube {
  // Both are halved, so that no difference overflows.
  double low[kTreeAxes];
  double side;

  CurveCube(const double* lowest, const double* highest) : side(0) {
    for (int a = 0; a < kTreeAxes; ++a) {
      low[a] = lowest[a] / 2;
      side = side > highest[a] / 2 - low[a] ? side : highest[a] / 2 - low[a];
    }
  }

  // Otherwise its points are all the same, or too close to tell apart.
  bool HasCells() const { return side > 1e-300; }
  double CellsInUnit() const { return ((1 << kCellBits) - 0.5) / side; }
  uint32_t CellOf(double value, int axis, double cells_in_unit) const {
    return uint32_t(int32_t((value / 2 - low[axis]) * cells_in_unit));
  }
};

struct Bounds {
  double low[kTreeAxes] = {INFINITY, INFINITY, INFINITY};
  double high[kTreeAxes] = {-INFINITY, -INFINITY, -INFINITY};

  void Add(int axis, double lowest, double highest) {
    low[axis] = std::min(low[axis], lowest);
    high[axis] = std::max(high[axis], highest);
  }
};

Bounds BoundsOf(const JointClouds& clouds, Run run) {
  Bounds bounds;
  for (int64_t i = 0; i < run.count; ++i) {
    for (int a = 0; a < kTreeAxes; ++a) {
      const double value = clouds.At(run.points[i].row, a);
      bounds.Add(a, value, value);
    }
  }
  return bounds;
}

void FindKeys(const JointClouds clouds, const CurveCube cube, Run run) {
  typedef uint32_t Words __attribute__((vector_size(16)));  // Every processor has these.
  constexpr int kBatch = 16;
  const double cells_in_unit = cube.CellsInUnit();
  for (int64_t first = 0; first < run.count; first += kBatch) {
    const int count = int(Min(kBatch, run.count - first));
    Words cells[kTreeAxes][kBatch / 4] = {}, keys[kBatch / 4];
    for (int i = 0; i < count; ++i) {
      for (int a = 0; a < kTreeAxes; ++a) {
        cells[a][i / 4][i % 4] =
            cube.CellOf(clouds.At(run.points[first + i].row, a), a, cells_in_unit);
      }
    }
    for (int v = 0; v < kBatch / 4; ++v)
      keys[v] = PlaceOfCell(cells[0][v], cells[1][v], cells[2][v]);
    for (int i = 0; i < count; ++i) run.points[first + i].key = keys[i / 4][i % 4];
  }
}

// Calls `body` with each part of a sorted run that shares a cell, and needs sorting again.
template <class Body>
void ForCrowdedCells(Run run, Body body) {
  for (int64_t begin = 0, end = 0; begin < run.count; begin = end) {
    while (end < run.count && run.points[end].key == run.points[begin].key) ++end;
    if (end - begin > kLongestUnsortedRun) body(run.Part(begin, end));
  }
}

void SortRun(Device& device, Run run) {
  const CurvePoint* sorted = SortByKey(device, run.points, run.count, kLargestKey, run.spare);
  if (sorted != run.points) std::copy_n(sorted, run.count, run.points);
}

// Each round shrinks the cube a thousandfold, which bounds the depth of the recursion.
void SortShortRun(const JointClouds& clouds, Run run) {
  const Bounds bounds = BoundsOf(clouds, run);
  const CurveCube cube(bounds.low, bounds.high);
  if (!cube.HasCells()) return;
  FindKeys(clouds, cube, run);
  OneThread alone;
  SortRun(alone, run);
  ForCrowdedCells(run, [&](Run part) { SortShortRun(clouds, part); });
}

// Returns whether it gave the points new keys.
bool SortLongRun(Device& device, const JointClouds& clouds, Run run) {
  std::vector<Bounds> parts(CeilDiv(run.count, kRowGrain));
  device.ParallelRanges(run.count, kRowGrain, [&](int64_t begin, int64_t end) {
    parts[begin / kRowGrain] = BoundsOf(clouds, run.Part(begin, end));
  });
  Bounds bounds;
  for (const Bounds& part : parts) {
    for (int a = 0; a < kTreeAxes; ++a) bounds.Add(a, part.low[a], part.high[a]);
  }
  const CurveCube cube(bounds.low, bounds.high);
  if (!cube.HasCells()) return false;
  device.ParallelRanges(run.count, kRowGrain, [&](int64_t begin, int64_t end) {
    FindKeys(clouds, cube, run.Part(begin, end));
  });
  SortRun(device, run);
  return true;
}

void SortRuns(Device& device, const JointClouds& clouds, const std::vector<Run>& samples) {
  std::vector<Run> long_runs, short_runs;
  int64_t short_points = 0;
  const auto add = [&](Run run) {
    (run.count > kLongestShortRun ? long_runs : short_runs).push_back(run);
    if (run.count <= kLongestShortRun) short_points += run.count;
  };
  for (const Run& run : samples) {
    if (run.count > kLongestUnsortedRun) add(run);
  }
  while (!long_runs.empty()) {
    const Run run = long_runs.back();
    long_runs.pop_back();
    if (SortLongRun(device, clouds, run)) ForCrowdedCells(run, add);
  }
  const int64_t grain = Max(1, kRowGrain * short_runs.size() / (short_points + 1));
  device.ParallelRanges(short_runs.size(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) SortShortRun(clouds, short_runs[i]);
  });
}

int64_t ListRealRows(const JointClouds clouds, int64_t sample, CurvePoint* to) {
  int64_t count = 0;
  for (const auto& [part, first_row] :
       {std::pair{clouds.points, int64_t{0}}, {clouds.queries, clouds.points.count}}) {
    const int64_t end = part.Begin(sample + 1);
    for (int64_t row = part.Begin(sample); row < end; ++row) {
      if (part.IsReal(row)) to[count++] = {0, uint32_t(first_row + row)};
    }
  }
  return count;
}

void Separate(Run run, int64_t sample, const SortedJointly& sorted) {
  const uint32_t first_query = uint32_t(sorted.points.clouds.count);
  CurvePoint* const points = sorted.points.Of(sample);
  CurvePoint* const queries = sorted.queries.Of(sample);
  uint32_t point_count = 0, query_count = 0;
  for (int64_t i = 0; i < run.count; ++i) {
    const uint32_t row = run.points[i].row;
    const bool is_query = row >= first_query;
    *(is_query ? queries + query_count : points + point_count) = {
        point_count, is_query ? row - first_query : row};
    point_count += !is_query;
    query_count += is_query;
  }
  sorted.points.real_counts[sample] = point_count;
  sorted.queries.real_counts[sample] = query_count;
}

}  // namespace

SortedJointly SortAlongCurve(Device& device, const JointClouds& clouds) {
  const Clouds& larger =
      clouds.points.count > clouds.queries.count ? clouds.points : clouds.queries;
  CurvePoint* joint = device.Scratch<CurvePoint>(clouds.count());
  CurvePoint* spare = device.Scratch<CurvePoint>(clouds.count());
  std::vector<Run> samples(larger.samples);
  ForSamples(device, larger, [&](int64_t sample) {
    const int64_t begin = clouds.Begin(sample);
    samples[sample] = {joint + begin, spare + begin, ListRealRows(clouds, sample, joint + begin)};
  });
  if (larger.axes <= kTreeAxes) SortRuns(device, clouds, samples);

  const auto room_for = [&](const Clouds& part) {
    return SortedClouds{part, device.Scratch<CurvePoint>(part.count),
                        device.Scratch<int64_t>(part.samples)};
  };
  const SortedJointly sorted{room_for(clouds.points), room_for(clouds.queries)};
  ForSamples(device, larger, [&](int64_t sample) { Separate(samples[sample], sample, sorted); });
  return sorted;
}

}  // namespace tfso::cpu
