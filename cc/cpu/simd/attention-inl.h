// Attention as small matrix products, with a running softmax between them.

#include "cc/cpu/simd/exp2-inl.h"

constexpr int kTileVectors = kMaxPanelVectors;
template <class Real>
constexpr int kTile = kTileVectors * kLanes<Real>;

// A matrix whose values are broadcast one at a time, so that it may lie either way round.
template <class Real>
struct Factor {
  const Real* data;
  int64_t row_step, depth_step;
};

template <int kRows, int kVectors, bool kAdds, class Real>
TFSO_INLINE void MultiplyTile(Factor<Real> a, const Real* b, int64_t depth, int64_t width,
                              Real* c) {
  using V = Vector<Real>;
  V sums[kRows][kVectors] = {};
  const Real* const end = b + depth * width;
  do {
    V right[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = Load<V>(b + v * kLanes<Real>);
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
      const V left = Splat<V>(a.data[r * a.row_step]);
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          MulAdd(left, right[v], sums[r][v]);
    }
    a.data += a.depth_step;
    b += width;
  } while (b != end);
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      Real* to = c + r * width + v * kLanes<Real>;
      Store(kAdds ? Load<V>(to) + sums[r][v] : sums[r][v], to);
    }
  }
}

// c = a @ b, or c += a @ b, for kVectors of their columns. Rows of `b` and `c` are `width` apart.
template <int kVectors, bool kAdds, class Real>
__attribute__((noinline)) void MultiplyPanel(Factor<Real> a, const Real* b, int64_t rows,
                                             int64_t depth, int64_t width, Real* c) {
  constexpr int kRows = TileRows(kVectors);
  for (; rows >= kRows; rows -= kRows) {
    MultiplyTile<kRows, kVectors, kAdds>(a, b, depth, width, c);
    a.data += kRows * a.row_step;
    c += kRows * width;
  }
  WithCount<kRows - 1>(
      rows, [&](auto left) { MultiplyTile<left, kVectors, kAdds>(a, b, depth, width, c); });
}

// For each of `count` rows of keys or values, its dot product with each of the tile's `columns`.
template <class Real>
void DotRows(const HeadKeys<Real>& head, const Real* rows, int64_t count, const Real* columns,
             Real* products) {
  MultiplyPanel<kTileVectors, false, Real>({rows, head.width, 1}, columns, count, head.depth,
                                           kTile<Real>, products);
}

// Adds to each query's column of `sums` the rows of keys or values, times that query's `weights`.
template <class Real>
void AddRowsToQueries(const HeadKeys<Real>& head, const Real* rows, int64_t count,
                      const Real* weights, Real* sums) {
  MultiplyPanel<kTileVectors, true, Real>({rows, 1, head.width}, weights, head.depth, count,
                                          kTile<Real>, sums);
}

// Adds to each key's row of `sums` the rows of `queries` queries, times that key's `weights`.
template <class Real>
void AddRowsToKeys(const HeadKeys<Real>& head, const Real* rows, int64_t queries,
                   const Real* weights, int64_t count, Real* sums) {
  for (int64_t column = 0; column < head.width;) {
    const int vectors = Min(2, (head.width - column) / kLanes<Real>);
    WithCount<2>(vectors, [&](auto panel) {
      MultiplyPanel<panel, true, Real>({weights, kTile<Real>, 1}, rows + column, count, queries,
                                       head.width, sums + column);
    });
    column += vectors * kLanes<Real>;
  }
}

// The softmax of a tile so far. Weights are relative to the largest score that each query has met.
template <class Real>
struct RunningSoftmax {
  using V = Vector<Real>;
  V largest[kTileVectors], total[kTileVectors];

  // Turns further scores into weights, and rescales the `sums` of the earlier ones to match.
  TFSO_INLINE void Add(Real* scores, int64_t count, Real* sums, int64_t depth) {
    V top[kTileVectors];
    TFSO_UNROLL for (int v = 0; v < kTileVectors; ++v) top[v] = largest[v];
    for (int64_t key = 0; key < count; ++key) {
      TFSO_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const V score = Load<V>(scores + key * kTile<Real> + v * kLanes<Real>);
        top[v] = top[v] > score ? top[v] : score;
      }
    }
    for (int v = 0; v < kTileVectors; ++v) {
      const V shrinkage = Exp2(largest[v] - top[v]);
      for (int64_t c = 0; c < depth; ++c) {
        Real* sum = sums + c * kTile<Real> + v * kLanes<Real>;
        Store(Load<V>(sum) * shrinkage, sum);
      }
      V added{};
      for (int64_t key = 0; key < count; ++key) {
        Real* score = scores + key * kTile<Real> + v * kLanes<Real>;
        const V weight = Exp2(Load<V>(score) - top[v]);
        Store(weight, score);
        added += weight;
      }
      total[v] = total[v] * shrinkage + added;
      largest[v] = top[v];
    }
  }
};

template <class Real>
void Forward(const HeadKeys<Real>& head, const QueryTile<Real>& tile) {
  using V = Vector<Real>;
  RunningSoftmax<Real> softmax{};
  for (V& largest : softmax.largest) largest = Splat<V>(std::numeric_limits<Real>::lowest());
  std::fill_n(tile.result, head.depth * kTile<Real>, Real{0});
  for (int64_t first = 0; first < head.count; first += kKeysAtOnce) {
    const int64_t count = Min(kKeysAtOnce, head.count - first);
    DotRows(head, head.keys + first * head.width, count, tile.queries, tile.scores);
    softmax.Add(tile.scores, count, tile.result, head.depth);
    AddRowsToQueries(head, head.values + first * head.width, count, tile.scores, tile.result);
  }
  for (int v = 0; v < kTileVectors; ++v) {
    for (int64_t c = 0; c < head.depth; ++c) {
      Real* sum = tile.result + c * kTile<Real> + v * kLanes<Real>;
      Store(Load<V>(sum) / softmax.total[v], sum);
    }
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      tile.log_sums[v * kLanes<Real> + lane] =
          softmax.largest[v][lane] + std::log2(softmax.total[v][lane]);
    }
  }
}

template <class Real>
void Backward(const HeadKeys<Real>& head, const QueryTile<Real>& tile) {
  using V = Vector<Real>;
  Real* const weights = tile.scores;
  Real* const slopes = tile.scores + kKeysAtOnce * kTile<Real>;  // The gradients to the scores.
  std::fill_n(tile.result, head.depth * kTile<Real>, Real{0});
  for (int64_t first = 0; first < head.count; first += kKeysAtOnce) {
    const int64_t count = Min(kKeysAtOnce, head.count - first);
    const int64_t start = first * head.width;
    DotRows(head, head.keys + start, count, tile.queries, weights);
    DotRows(head, head.values + start, count, tile.grad, slopes);
    for (int64_t column = 0; column < kTile<Real>; column += kLanes<Real>) {
      const V log_sum = Load<V>(tile.log_sums + column);
      const V mean_slope = Load<V>(tile.grad_dot_output + column);
      for (int64_t at = column; at < count * kTile<Real>; at += kTile<Real>) {
        const V weight = Exp2(Load<V>(weights + at) - log_sum);
        Store(weight, weights + at);
        Store(weight * (Load<V>(slopes + at) - mean_slope), slopes + at);
      }
    }
    AddRowsToQueries(head, head.keys + start, count, slopes, tile.result);
    AddRowsToKeys(head, tile.grad_rows, tile.count, weights, count, head.values_grad + start);
    AddRowsToKeys(head, tile.query_rows, tile.count, slopes, count, head.keys_grad + start);
  }
}

template <class Real>
constexpr AttentionLoops<Real> kLoops = {kLanes<Real>, kTile<Real>, Forward<Real>, Backward<Real>};
