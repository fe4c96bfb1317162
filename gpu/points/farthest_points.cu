// A block takes a whole sample. Its threads share out buckets of places, and each bucket knows its
// farthest point. With a tree, a taken point skips every bucket whose box is too far to change.
#include "cc/core/points/farthest_points.h"

#include "gpu/points/point_tree.cuh"
#include "gpu/warp.cuh"

namespace tfso::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kBucketLeaves = 4;
constexpr int kBucketPlaces = kBucketLeaves * kLeafPoints;

// A point, and its squared distance from the nearest one that has been taken. That is -1 for
// padding and for a point that has been taken itself.
struct Farthest {
  double distance;
  int64_t index;

  __device__ void Consider(const Farthest& other) {
    if (other.distance > distance || (other.distance == distance && other.index < index)) {
      *this = other;
    }
  }
};

struct SamplingPlan {
  Clouds clouds;
  PointTree tree;  // With more than kTreeAxes axes it has no points, and places are rows.
  int64_t count;
  int64_t* indices;
  double* distances;  // [places]
  // Samples may share a bucket, so each has its own entry for it, at `bucket + sample`.
  Farthest* of_buckets;
};

// The point that was taken last. Before the first, its index is -1.
struct Taken {
  int64_t index, row;
  double at[kTreeAxes];
};

// Lowers the distances at some places of the sample that starts at `begin`.
__device__ Farthest LowerPlaces(const SamplingPlan& plan, const Taken& taken, int64_t begin,
                                int64_t from, int64_t to) {
  Farthest farthest{-1, -1};
  for (int64_t place = from; place < to; ++place) {
    const int64_t index = plan.tree.points ? plan.tree.points[place].index : place - begin;
    double distance = -1;
    if (taken.index < 0) {
      if (plan.clouds.IsReal(begin + index)) distance = INFINITY;
    } else if (index != taken.index) {
      double sum = 0;
      if (plan.tree.points) {
        sum = plan.tree.points[place].SquaredDistanceTo(taken.at);
      } else {
        for (int64_t axis = 0; axis < plan.clouds.axes; ++axis) {
          const double step = plan.clouds.At(place, axis) - plan.clouds.At(taken.row, axis);
          sum += step * step;
        }
      }
      distance = fmin(plan.distances[place], sum);  // The NaN of padding loses.
    }
    plan.distances[place] = distance;
    farthest.Consider({distance, index});
  }
  return farthest;
}

// Every thread gets the farthest of all threads' points.
__device__ Farthest FarthestOfBlock(Farthest own) {
  __shared__ Farthest of_warps[kThreads / kLanes];
  TFSO_UNROLL_DEVICE for (int step = 1; step < kLanes; step *= 2) {
    own.Consider({__shfl_xor_sync(kAllLanes, own.distance, step),
                  __shfl_xor_sync(kAllLanes, own.index, step)});
  }
  __syncthreads();  // No thread still reads the last step's.
  if (threadIdx.x % kLanes == 0) of_warps[threadIdx.x / kLanes] = own;
  __syncthreads();
  for (const Farthest& other : of_warps) own.Consider(other);
  return own;
}

__global__ void __launch_bounds__(kThreads) TakePoints(SamplingPlan plan) {
  const int64_t sample = blockIdx.x;
  const int64_t begin = plan.clouds.Begin(sample), end = plan.clouds.Begin(sample + 1);
  Taken taken{-1, -1, {}};
  for (int64_t step = 0; step < plan.count; ++step) {
    Farthest farthest{-1, -1};
    for (int64_t bucket = begin / kBucketPlaces + threadIdx.x; bucket * kBucketPlaces < end;
         bucket += kThreads) {
      Farthest& own = plan.of_buckets[bucket + sample];
      const bool changes =
          step == 0 || !plan.tree.points || own.index == taken.index ||
          plan.tree.nodes[plan.tree.leaves / kBucketLeaves + bucket].SquaredDistanceTo(taken.at) <
              own.distance;
      if (changes) {
        own = LowerPlaces(plan, taken, begin, Max(begin, bucket * kBucketPlaces),
                          Min(end, (bucket + 1) * kBucketPlaces));
      }
      farthest.Consider(own);
    }
    farthest = FarthestOfBlock(farthest);
    if (farthest.distance < 0) return;
    if (threadIdx.x == 0) plan.indices[sample * plan.count + step] = farthest.index;
    taken.index = farthest.index;
    taken.row = begin + farthest.index;
    for (int a = 0; a < kTreeAxes; ++a) taken.at[a] = PaddedAt(plan.clouds, taken.row, a);
  }
}

}  // namespace

void FarthestPoints(Device& device, const Clouds& clouds, int64_t count, int64_t* indices) {
  device.Fill(indices, 0xff, clouds.samples * count * sizeof(int64_t));  // -1
  if (clouds.count == 0) return;
  const SamplingPlan plan{
      clouds,
      clouds.axes <= kTreeAxes ? BuildTree(device, WithoutQueries(clouds)) : PointTree{},
      count,
      indices,
      device.Scratch<double>(clouds.count),
      device.Scratch<Farthest>(clouds.count / kBucketPlaces + clouds.samples)};
  Launch(device, TakePoints, clouds.samples, kThreads, plan);
}

}  // namespace tfso::gpu
