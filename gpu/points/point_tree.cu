#include "gpu/points/point_tree.cuh"

#include "cc/core/dtype.h"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// The host cannot tell whether a cell is still crowded, so it always sorts this often. Two rounds
// may go to stray points, such as one at the origin and one at 1e38, and the last still has 1,024
// cells a side for the rest. More strays than that cost time, but change no result.
constexpr int kRounds = 3;

constexpr int kPlaceBits = kTreeAxes * kCellBits;
constexpr uint64_t kPaddingKey = uint64_t{1} << kPlaceBits;

// Swaps a double's bits for an integer that has the same order, and back.
__device__ int64_t Ordered(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

// Of a run, in the form that Ordered gives.
struct RunBounds {
  int64_t low[kTreeAxes], high[kTreeAxes];

  __device__ CurveCube Cube() const {
    double corners[2][kTreeAxes];
    for (int a = 0; a < kTreeAxes; ++a) {
      corners[0][a] = BitCast<double>(Ordered(low[a]));
      corners[1][a] = BitCast<double>(Ordered(high[a]));
    }
    return {corners[0], corners[1]};
  }
};

// The rows of points and queries, sorted by sample and then along the curve. A run is a sample at
// first, and later the rows that share a key. A key starts with the place where its run starts.
const int64_t* SortAlongCurve(Device& device, JointClouds clouds) {
  const int64_t count = clouds.count();
  int64_t* run_starts = device.Scratch<int64_t>(count);
  RunBounds* bounds = device.Scratch<RunBounds>(count);  // By the run's start.
  uint64_t* keys = device.Scratch<uint64_t>(count);
  Sorted<uint64_t, int64_t> sorted{nullptr, device.Scratch<int64_t>(count)};
  for (int round = 0; round < kRounds; ++round) {
    ForEach(device, count, [=] __device__(int64_t i) {
      bounds[i] = {{INT64_MAX, INT64_MAX, INT64_MAX}, {INT64_MIN, INT64_MIN, INT64_MIN}};
      if (sorted.keys) {
        run_starts[i] =
            PartitionPoint(i, [&](int64_t j) { return sorted.keys[j] < sorted.keys[i]; });
        return;
      }
      sorted.values[i] = i;
      run_starts[i] =
          clouds.Begin(clouds.IsQuery(i) ? clouds.queries.SampleOf(i - clouds.points.count)
                                         : clouds.points.SampleOf(i));
    });
    ForEach(device, count, [=] __device__(int64_t i) {
      if (!clouds.IsReal(sorted.values[i])) return;
      for (int a = 0; a < kTreeAxes; ++a) {
        const int64_t value = Ordered(BitCast<int64_t>(clouds.At(sorted.values[i], a)));
        Lower(&bounds[run_starts[i]].low[a], value);
        Raise(&bounds[run_starts[i]].high[a], value);
      }
    });
    ForEach(device, count, [=] __device__(int64_t i) {
      const int64_t row = sorted.values[i];
      uint64_t key = kPaddingKey;
      if (clouds.IsReal(row)) {
        const CurveCube cube = bounds[run_starts[i]].Cube();
        const double cells_in_unit = cube.HasCells() ? cube.CellsInUnit() : 0;
        const auto cell = [&](int a) { return cube.CellOf(clouds.At(row, a), a, cells_in_unit); };
        key = PlaceOfCell(cell(0), cell(1), cell(2));
      }
      keys[i] = uint64_t(run_starts[i]) << (kPlaceBits + 1) | key;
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
