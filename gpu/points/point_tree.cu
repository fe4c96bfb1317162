#include "gpu/points/point_tree.cuh"

#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// The host cannot tell whether a cell is still crowded, so it always sorts this often. A few strays
// cost no round, and clusters far apart cost one. Only a cloud with many of its points at each of
// several scales stays crowded, and its search then comes near to trying all pairs.
constexpr int kRounds = 3;

constexpr int kPlaceBits = kTreeAxes * kCellBits;
constexpr uint64_t kPaddingKey = uint64_t{1} << kPlaceBits;

// The cube that a run is sorted in. It is fitted to a few of the run's points, less the outermost
// of those, so no stray can stretch it. A point outside goes to the nearest cell.
struct RunCube {
  double middle[kTreeAxes];  // Halved, as are all coordinates here, so that nothing overflows.
  double cells_in_unit;

  __device__ static RunCube Around(const JointClouds& clouds, const int64_t* rows, int64_t count) {
    constexpr int kProbes = 16, kTrimmed = 2;
    RunCube cube{};
    double widest = 1e-290;  // Equal points then share the middle cell with no others.
    for (int a = 0; a < kTreeAxes; ++a) {
      double values[kProbes];
      int found = 0;
      for (int64_t probe = 0, probes = Min(kProbes, count); probe < probes; ++probe) {
        const int64_t row = rows[probe * count / probes];
        if (!clouds.IsReal(row)) continue;
        const double value = clouds.At(row, a) / 2;
        int at = found++;
        for (; at > 0 && values[at - 1] > value; --at) values[at] = values[at - 1];
        values[at] = value;
      }
      if (found == 0) return {};
      const int trimmed = found * kTrimmed / kProbes;
      const double low = values[trimmed], high = values[found - 1 - trimmed];
      cube.middle[a] = low + (high - low) / 2;
      widest = fmax(widest, high - low);
    }
    cube.cells_in_unit = (1 << kCellBits) / 4 / widest;  // The cube is four times as wide.
    return cube;
  }

  __device__ uint32_t CellOf(double value, int axis) const {
    const double cell = (value / 2 - middle[axis]) * cells_in_unit + (1 << kCellBits) / 2;
    return uint32_t(fmin(fmax(cell, 0.0), (1 << kCellBits) - 1.0));
  }
};

// The rows of points and queries, sorted by sample and then along the curve. A run is the rows that
// share a key: at first a sample, and later a cell. A key starts with the place of the run before.
const int64_t* SortAlongCurve(Device& device, JointClouds clouds) {
  const int64_t count = clouds.count();
  Sorted<uint64_t, int64_t> sorted{device.Scratch<uint64_t>(count), device.Scratch<int64_t>(count)};
  ForEach(device, count, [=] __device__(int64_t row) {
    const bool is_query = clouds.IsQuery(row);
    const int64_t own_row = is_query ? row - clouds.points.count : row;
    const int64_t sample =
        is_query ? clouds.queries.SampleOf(own_row) : clouds.points.SampleOf(row);
    const int64_t place =
        own_row + (is_query ? clouds.points.Begin(sample + 1) : clouds.queries.Begin(sample));
    sorted.keys[place] = sample;
    sorted.values[place] = row;
  });

  RunCube* cubes = device.Scratch<RunCube>(count);  // By the place where the run starts.
  uint64_t* keys = device.Scratch<uint64_t>(count);
  for (int round = 0; round < kRounds; ++round) {
    ForEach(device, count, [=] __device__(int64_t i) {
      if (i > 0 && sorted.keys[i - 1] == sorted.keys[i]) return;
      const int64_t length = PartitionPoint(
          count - i, [&](int64_t step) { return sorted.keys[i + step] == sorted.keys[i]; });
      cubes[i] = RunCube::Around(clouds, sorted.values + i, length);
    });
    ForEach(device, count, [=] __device__(int64_t i) {
      const int64_t start =
          PartitionPoint(i, [&](int64_t j) { return sorted.keys[j] < sorted.keys[i]; });
      const int64_t row = sorted.values[i];
      const auto cell = [&](int a) { return cubes[start].CellOf(clouds.At(row, a), a); };
      const uint64_t key =
          clouds.IsReal(row) ? PlaceOfCell(cell(0), cell(1), cell(2)) : kPaddingKey;
      keys[i] = uint64_t(start) << (kPlaceBits + 1) | key;
    });
    sorted = SortPairs(device, keys, sorted.values, count, BitWidth(count - 1) + kPlaceBits + 1);
  }
  return sorted.values;
}

// For each entry of `rows`, how many up to and including it are points. Null if all are.
const uint64_t* CountPoints(Device& device, JointClouds clouds, const int64_t* rows) {
  if (clouds.queries.count == 0) return nullptr;
  uint64_t* counts = device.Scratch<uint64_t>(clouds.count());
  ForEach(device, clouds.count(),
          [=] __device__(int64_t i) { counts[i] = !clouds.IsQuery(rows[i]); });
  Accumulate(device, counts, clouds.count());
  return counts;
}

__device__ void AddToNode(TreeNode& node, const double* low, const double* high, int64_t index) {
  TFSO_UNROLL_DEVICE for (int a = 0; a < kTreeAxes; ++a) {
    node.low[a] = fmin(node.low[a], low[a]);
    node.high[a] = fmax(node.high[a], high[a]);
  }
  node.least_index = Min(node.least_index, index);
}

const TreeNode* BuildNodes(Device& device, const TreePoint* points, int64_t count, int64_t leaves) {
  TreeNode* nodes = device.Scratch<TreeNode>(2 * leaves);
  for (int64_t first = leaves; first > 0; first /= 2) {
    ForEach(device, first, [=] __device__(int64_t i) {
      TreeNode node{{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, INT64_MAX};
      if (first == leaves) {
        for (int64_t place = i * kLeafPoints; place < Min(count, (i + 1) * kLeafPoints); ++place) {
          const TreePoint point = points[place];
          if (!std::isnan(point.at[0])) AddToNode(node, point.at, point.at, point.index);
        }
      } else {
        for (int64_t child = 2 * (first + i); child < 2 * (first + i) + 2; ++child) {
          AddToNode(node, nodes[child].low, nodes[child].high, nodes[child].least_index);
        }
      }
      nodes[first + i] = node;
    });
  }
  return nodes;
}

}  // namespace

PointTree BuildTree(Device& device, const JointClouds& given) {
  const JointClouds clouds = given;
  const int64_t* rows = SortAlongCurve(device, clouds);
  const uint64_t* point_counts = CountPoints(device, clouds, rows);
  TreePoint* points = device.Scratch<TreePoint>(clouds.points.count);
  QueryOnCurve* queries =
      point_counts ? device.Scratch<QueryOnCurve>(clouds.queries.count) : nullptr;
  ForEach(device, clouds.count(), [=] __device__(int64_t i) {
    const int64_t row = rows[i], points_so_far = point_counts ? point_counts[i] : i + 1;
    if (clouds.IsQuery(row)) {
      queries[i - points_so_far] = {uint32_t(row - clouds.points.count), uint32_t(points_so_far)};
      return;
    }
    TreePoint point{{NAN, NAN, NAN}, row - clouds.points.Begin(clouds.points.SampleOf(row))};
    if (clouds.IsReal(row)) {
      for (int a = 0; a < kTreeAxes; ++a) point.at[a] = clouds.At(row, a);
    }
    points[points_so_far - 1] = point;
  });
  const int64_t full_leaves = CeilDiv(clouds.points.count, kLeafPoints);
  const int64_t leaves = int64_t{1} << BitWidth(Max(full_leaves, 4) - 1);
  return {leaves, points, BuildNodes(device, points, clouds.points.count, leaves), queries};
}

}  // namespace tfso::gpu
