// Attention's gradient on tensor cores. Both kernels work the weights out again from the scores.
//
// In one, a block owns queries, and keys and values stream past. In the other it owns keys and
// values, and queries stream past. So every sum has one owner, and none needs an atomic.
#include "gpu/grids/attention_tiles.cuh"

namespace tfso::gpu {
namespace {

template <class T, int kDepth>
using GradTiles = HeadTiles<T, kDepth, kDepth == 16 ? 2 : 1>;

template <class T>
struct GradPlan {
  MmaOperands<T> in;
  T* qkv_grad;
};

// Turns a score into its weight, and the gradient to that weight into the gradient to the score.
__device__ void Reweigh(float& score, float& slope, float score_scale, QueryTerms<float> terms) {
  score = QuickExp2(score * score_scale - terms.log_sum);
  slope = score * (slope - terms.grad_dot_output);
}

template <class T, int kDepth>
__device__ void FindQueryGrads(const GradPlan<T>& plan, const GradTiles<T, kDepth>& own,
                               Places keys) {
  using Tiles = GradTiles<T, kDepth>;
  typename Tiles::OwnRows queries, grads;
  own.LoadOwn(queries, kQueries);
  own.LoadOwn(grads, kGrads);
  QueryTerms<float> terms[Tiles::kStrips][2];
  TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
    terms[r / 2][r % 2] =
        *plan.in.Terms(own.head, Min(own.OwnPlace(r / 2, r % 2), own.tile.end - 1));
  }
  typename Tiles::RowSums to_queries = {};

  own.template Stream<false>(keys, kKeys, kValues, [&](uint32_t stage, int left) {
    typename Tiles::ChunkScores slopes[kChunks] = {};
    TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c) {
      typename Tiles::ChunkScores weights = {};
      Tiles::AddProducts(weights, queries, Tiles::ChunkAt(stage, 0, c));
      Tiles::AddProducts(slopes[c], grads, Tiles::ChunkAt(stage, 1, c));
      TFSO_UNROLL_DEVICE for (int i = 0; i < 8 * Tiles::kStrips; ++i) {
        const int s = i / 8, block = i / 4 % 2, value = i % 4;
        Reweigh(weights[s][block][value], slopes[c][s][block][value], plan.in.score_scale,
                terms[s][value / 2]);
      }
    }
    // A key of padding is zeros, but its score of 0 may have an infinite weight.
    if (left < kStepPlaces) {
      TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c)
          Tiles::MaskPadding(slopes[c], c, left, 0);
    }
    TFSO_UNROLL_DEVICE for (int c = 0; c < kChunks; ++c) {
      Tiles::AddWeightedRows(to_queries, slopes[c], Tiles::ChunkAt(stage, 0, c));
    }
  });

  TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
    own.StoreRow(to_queries, r / 2, r % 2, plan.in.scale, plan.qkv_grad, 3, kQueries);
  }
}

// A query of padding needs no mask. Its rows and its terms are zeros, so it adds 0 to a finite key.
template <class T, int kDepth>
__device__ void FindKeyGrads(const GradPlan<T>& plan, const GradTiles<T, kDepth>& own,
                             Places queries) {
  using Tiles = GradTiles<T, kDepth>;
  typename Tiles::OwnRows keys, values;
  own.LoadOwn(keys, kKeys);
  own.LoadOwn(values, kValues);
  typename Tiles::RowSums to_keys = {}, to_values = {};

  own.template Stream<true>(queries, kQueries, kGrads, [&](uint32_t stage, int /*left*/) {
    // The widest heads leave no registers for several chunks at once.
    TFSO_UNROLL_DEVICE_BY(kDepth == kMostMmaDepth ? 1 : kChunks) for (int c = 0; c < kChunks; ++c) {
      typename Tiles::ChunkScores weights = {}, slopes = {};
      Tiles::AddProducts(weights, keys, Tiles::ChunkAt(stage, 0, c));
      Tiles::AddProducts(slopes, values, Tiles::ChunkAt(stage, 1, c));
      TFSO_UNROLL_DEVICE for (int column = 0; column < 4; ++column) {
        const int block = column / 2;
        const QueryTerms<float> terms =
            Tiles::TermsAt(stage, Tiles::ColumnOf(2 * c + block, column));
        TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
          const int s = r / 2, value = r % 2 * 2 + column % 2;
          Reweigh(weights[s][block][value], slopes[s][block][value], plan.in.score_scale, terms);
        }
      }
      Tiles::AddWeightedRows(to_keys, slopes, Tiles::ChunkAt(stage, 0, c));
      Tiles::AddWeightedRows(to_values, weights, Tiles::ChunkAt(stage, 1, c));
    }
  });

  TFSO_UNROLL_DEVICE for (int r = 0; r < 2 * Tiles::kStrips; ++r) {
    own.StoreRow(to_keys, r / 2, r % 2, plan.in.scale, plan.qkv_grad, 3, kKeys);
    own.StoreRow(to_values, r / 2, r % 2, 1, plan.qkv_grad, 3, kValues);
  }
}

template <class T, int kDepth>
__global__ void __launch_bounds__(kMmaThreads, 2) MmaQueryGrads(GradPlan<T> plan) {
  if constexpr (kCompilesTensorCores<T>) {
    const Attention& attention = plan.in.attention;
    GradTiles<T, kDepth>::ForEachTile(
        plan.in, [&](int64_t place, Places sample) { return attention.PatchOf(place, sample); },
        [&](const GradTiles<T, kDepth>& own, Places sample) {
          FindQueryGrads<T, kDepth>(plan, own, attention.KeysOf(own.tile.begin, sample));
        });
  }
}

// The keys around `place` that have its queries. The leftover queries borrow only the end of the
// last whole patch, which cuts that in two.
__device__ Places KeysAlike(const Attention& attention, int64_t place, Places sample) {
  const Places patch = attention.PatchOf(place, sample);
  const int64_t first_borrowed = sample.end - attention.patch_size;
  if (place < first_borrowed) return {patch.begin, Min(patch.end, first_borrowed)};
  return {Max(patch.begin, first_borrowed), patch.end};
}

template <class T, int kDepth>
__global__ void __launch_bounds__(kMmaThreads, 2) MmaKeyGrads(GradPlan<T> plan) {
  if constexpr (kCompilesTensorCores<T>) {
    const Attention& attention = plan.in.attention;
    GradTiles<T, kDepth>::ForEachTile(
        plan.in, [&](int64_t place, Places sample) { return KeysAlike(attention, place, sample); },
        [&](const GradTiles<T, kDepth>& own, Places sample) {
          FindKeyGrads<T, kDepth>(plan, own, attention.QueriesOf(own.tile.begin, sample));
        });
  }
}

}  // namespace

void MmaAttentionGrad(Device& device, const AttentionGradArgs& args) {
  WithHeadTiles(args.attention, [&](auto zero, auto depth) {
    using T = decltype(zero);
    constexpr int kDepth = decltype(depth)::value;
    using Tiles = GradTiles<T, kDepth>;
    const GradPlan<T> plan{PrepareOperands<T, true>(device, args, kDepth),
                           static_cast<T*>(args.qkv_grad)};
    for (const auto kernel : {MmaQueryGrads<T, kDepth>, MmaKeyGrads<T, kDepth>}) {
      Launch(device, kernel, Tiles::BlocksFor(args.attention), kMmaThreads, plan,
             Tiles::kSharedBytes);
    }
  });
}

}  // namespace tfso::gpu
