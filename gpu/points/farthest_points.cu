// A block takes a whole sample. Its places are grouped into spans of 32, and those again, and each
// span knows its farthest point. With a tree, a taken point skips every span whose box is too far
// to change. The steps cannot overlap, so all lanes of a warp share each span that does change.
#include "cc/core/points/farthest_points.h"

#include "gpu/points/point_tree.cuh"
#include "gpu/warp.cuh"

namespace tfso::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / kLanes;
constexpr int kLevels = 2;

// The places in a span. At level 0 it is a single one.
__host__ __device__ constexpr int64_t SpanPlaces(int level) { return int64_t{1} << 5 * level; }

// A point, and its squared distance from the nearest one that has been taken. That is -1 for
// padding and for a point that has been taken itself.
struct alignas(16) Farthest {
  double distance;
  int32_t index;

  __device__ void Consider(const Farthest& other) {
    if (other.distance > distance || (other.distance == distance && other.index < index)) {
      *this = other;
    }
  }
};

// Every lane gets the farthest of all lanes' points.
__device__ Farthest FarthestOfWarp(Farthest own) {
  TFSO_UNROLL_DEVICE for (int step = 1; step < kLanes; step *= 2) {
    own.Consider({__shfl_xor_sync(kAllLanes, own.distance, step),
                  __shfl_xor_sync(kAllLanes, own.index, step)});
  }
  return own;
}

// The same for all warps of the block.
__device__ Farthest FarthestOfBlock(const Farthest& of_warp) {
  __shared__ Farthest of_warps[kWarps];
  __syncthreads();  // No thread still reads the last step's.
  if (threadIdx.x % kLanes == 0) of_warps[threadIdx.x / kLanes] = of_warp;
  __syncthreads();
  return FarthestOfWarp(of_warps[threadIdx.x % kWarps]);
}

struct SamplingPlan {
  Clouds clouds;
  PointTree tree;  // With more than kTreeAxes axes it has no points, and places are rows.
  int64_t count;
  int64_t* indices;
  double* distances;  // [places]
  // For the levels from 1 on. Samples may share a span, so each has its own entry for it, at
  // `span + sample`. One thread alone reads and writes an entry, as it does a distance.
  Farthest* of_spans[kLevels];
};

// Lowers the distances of one sample's points to those from the point that was taken last.
struct Step {
  const SamplingPlan& plan;
  int64_t sample, begin, end;
  int32_t taken;  // Its index, or -1 before the first.
  double at[kTreeAxes];

  // Each lane names a span. All get the farthest point of those spans.
  template <int kLevel>
  __device__ Farthest Lower(int64_t span) const {
    const bool exists = span * SpanPlaces(kLevel) < end && (span + 1) * SpanPlaces(kLevel) > begin;
    Farthest own{-1, -1};
    if constexpr (kLevel == 0) {
      if (exists) own = LowerPlace(span);
    } else {
      Farthest* stored = plan.of_spans[kLevel - 1] + span + sample;
      if (exists && taken >= 0) own = *stored;
      const int lane = threadIdx.x % kLanes;
      uint32_t lanes = __ballot_sync(kAllLanes, exists && MayChange<kLevel>(span, own));
      for (; lanes != 0; lanes &= lanes - 1) {
        const int owner = __ffs(lanes) - 1;
        const Farthest found =
            Lower<kLevel - 1>(__shfl_sync(kAllLanes, span, owner) * kLanes + lane);
        if (lane == owner) *stored = own = found;
      }
    }
    return FarthestOfWarp(own);
  }

  template <int kLevel>
  __device__ bool MayChange(int64_t span, const Farthest& farthest) const {
    if (taken < 0 || !plan.tree.points) return true;
    // A small tree lies within one span, whose box is then the root's.
    const int64_t node = Max(1, plan.tree.leaves / (SpanPlaces(kLevel) / kLeafPoints)) + span;
    return plan.tree.nodes[node].SquaredDistanceTo(at) < farthest.distance ||
           farthest.index == taken;
  }

  __device__ Farthest LowerPlace(int64_t place) const {
    const int32_t index = int32_t(plan.tree.points ? plan.tree.points[place].index : place - begin);
    double distance = -1;
    if (taken >= 0) {
      const double lowered = fmin(plan.distances[place], SquaredDistanceOf(place));  // NaN loses.
      if (index != taken) distance = lowered;
    } else if (plan.clouds.IsReal(begin + index)) {
      distance = INFINITY;
    }
    plan.distances[place] = distance;
    return {distance, index};
  }

  __device__ double SquaredDistanceOf(int64_t place) const {
    if (plan.tree.points) return plan.tree.points[place].SquaredDistanceTo(at);
    double sum = 0;
    for (int64_t axis = 0; axis < plan.clouds.axes; ++axis) {
      const double gap = plan.clouds.At(place, axis) - plan.clouds.At(begin + taken, axis);
      sum += gap * gap;
    }
    return sum;
  }
};

__global__ void __launch_bounds__(kThreads) TakePoints(SamplingPlan plan) {
  constexpr int64_t kTopPlaces = SpanPlaces(kLevels);
  const int64_t sample = blockIdx.x;
  Step step{plan, sample, plan.clouds.Begin(sample), plan.clouds.Begin(sample + 1), -1, {}};
  for (int64_t number = 0; number < plan.count; ++number) {
    Farthest farthest{-1, -1};
    // Neighbouring spans change together, so they go to different warps.
    for (int64_t first = step.begin / kTopPlaces + threadIdx.x / kLanes;
         first * kTopPlaces < step.end; first += kThreads) {
      farthest.Consider(step.Lower<kLevels>(first + threadIdx.x % kLanes * kWarps));
    }
    farthest = FarthestOfBlock(farthest);
    if (farthest.distance < 0) return;
    if (threadIdx.x == 0) plan.indices[sample * plan.count + number] = farthest.index;
    step.taken = farthest.index;
    TFSO_UNROLL_DEVICE for (int a = 0; a < kTreeAxes; ++a) {
      step.at[a] = PaddedAt(plan.clouds, step.begin + step.taken, a);
    }
  }
}

}  // namespace

void FarthestPoints(Device& device, const Clouds& clouds, int64_t count, int64_t* indices) {
  device.Fill(indices, 0xff, clouds.samples * count * sizeof(int64_t));  // -1
  if (clouds.count == 0) return;
  const auto spans_of = [&](int level) {
    return device.Scratch<Farthest>(clouds.count / SpanPlaces(level) + clouds.samples);
  };
  const SamplingPlan plan{
      clouds,
      clouds.axes <= kTreeAxes ? BuildTree(device, WithoutQueries(clouds)) : PointTree{},
      count,
      indices,
      device.Scratch<double>(clouds.count),
      {spans_of(1), spans_of(2)}};
  Launch(device, TakePoints, clouds.samples, kThreads, plan);
}

}  // namespace tfso::gpu
