// Attention's forward pass on tensor cores. A block owns queries, and keys and values stream past.
#include <cfloat>

#include "gpu/grids/attention_tiles.cuh"

namespace tfso::gpu {
namespace {

template <class T, int kDepth>
using ForwardTiles = HeadTiles<T, kDepth, kDepth <= 32 ? 2 : 1>;

template <class T>
struct AttendPlan {
  MmaOperands<T> in;
  T* output;
  float* log_sums;
};

// The softmax of one query so far. Its weights are relative to the largest score that it has met.
// Four neighbouring lanes share the query, and each has the total of its own columns.
struct RunningSoftmax {
  float largest = -FLT_MAX;
  float total = 0;

  // Turns a step's scores into weights, and returns what the earlier sums must be multiplied by.
  // `score(i)` is a reference to one of this lane's kCount scores.
  template <int kCount, class Score>
  __device__ float Add(Score score) {
    float top = largest;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kCount; ++i) top = fmaxf(top, score(i));
    top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, 1));
    top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, 2));
    float added = 0;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kCount; ++i) {
      score(i) = QuickExp2(score(i) - top);
      added = i == 0 ? score(i) : added + score(i);
    }
    const float shrinkage = QuickExp2(largest - top);
    total = std::fma(total, shrinkage, added);
    largest = top;
    return shrinkage;
  }

  __device__ float TotalOfLanes() const {
    const float pair = total + __shfl_xor_sync(kAllLanes, total, 1);
    return pair + __shfl_xor_sync(kAllLanes, pair, 2);
  }
};

template <class T, int kDepth>
__device__ void AttendTile(const AttendPlan<T>& plan, const ForwardTiles<T, kDepth>& own,
                           Places keys) {
  using Tiles = ForwardTiles<T, kDepth>;
  typename Tiles::OwnRows queries;
  own.LoadOwn(queries, kQueries);
  typename Tiles::RowSums sums = {};
  // In an array of two dimensions, nvcc 13.0 would give only the first row its initial values.
  RunningSoftmax softmax[2 * Tiles::kStrips];

  own.template Stream<false>(keys, kKeys, kValues, [&](uint32_t stage, int left) {
    typename Tiles::ChunkScores scores[kChunks] = {};
    TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c) {
      Tiles::AddProducts(scores[c], queries, Tiles::ChunkAt(stage, 0, c));
    }
    if (left < kStepPlaces) {
      TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c) {
        Tiles::MaskPadding(scores[c], c, left, -INFINITY);
      }
    }
    TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
      const int s = r / 2, half = r % 2;
      const auto score = [&](int i) -> float& {
        return scores[i / 4][s][i / 2 % 2][2 * half + i % 2];
      };
      // Keep this out of an fma in `Add`: the top score minus itself must be exactly 0.
      TFSO_UNROLL_DEVICE for (int i = 0; i < 4 * kChunks; ++i) score(i) *= plan.in.score_scale;
      const float shrinkage = softmax[r].template Add<4 * kChunks>(score);
      TFSO_UNROLL_DEVICE for (int i = 0; i < kDepth / 4; ++i) {
        sums[s][i / 2][2 * half + i % 2] *= shrinkage;
      }
    }
    TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c) {
      Tiles::AddWeightedRows(sums, scores[c], Tiles::ChunkAt(stage, 1, c));
    }
  });

  TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
    const int s = r / 2, half = r % 2;
    const float total = softmax[r].TotalOfLanes();
    own.StoreRow(sums, s, half, 1 / total, plan.output, 1, 0);
    if (own.OwnPlace(s, half) < own.tile.end && Tiles::Lane() % 4 == 0) {
      plan.log_sums[plan.in.HeadIndex(own.head, own.OwnPlace(s, half))] =
          softmax[r].largest + std::log2(total);
    }
  }
}

// The second bound keeps the compiler from spilling registers to fit more blocks on a processor.
template <class T, int kDepth>
__global__ void __launch_bounds__(kMmaThreads, kDepth == 16 ? 3 : 2) MmaAttend(AttendPlan<T> plan) {
  if constexpr (kCompilesTensorCores<T>) {
    const Attention& attention = plan.in.attention;
    ForwardTiles<T, kDepth>::ForEachTile(
        plan.in, [&](int64_t place, Places sample) { return attention.PatchOf(place, sample); },
        [&](const ForwardTiles<T, kDepth>& own, Places sample) {
          AttendTile<T, kDepth>(plan, own, attention.KeysOf(own.tile.begin, sample));
        });
  }
}

}  // namespace

void MmaAttention(Device& device, const Attention& attention, void* output, void* log_sums) {
  WithHeadTiles(attention, [&](auto zero, auto depth) {
    using T = decltype(zero);
    constexpr int kDepth = decltype(depth)::value;
    using Tiles = ForwardTiles<T, kDepth>;
    const AttendPlan<T> plan{PrepareOperands<T, true>(device, {attention}, kDepth),
                             static_cast<T*>(output), static_cast<float*>(log_sums)};
    Launch(device, MmaAttend<T, kDepth>, Tiles::BlocksFor(attention), kMmaThreads, plan,
           Tiles::kSharedBytes);
  });
}

}  // namespace tfso::gpu
