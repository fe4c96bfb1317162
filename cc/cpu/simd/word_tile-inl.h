// The register tile for words. Before this file, an instruction set defines `Sum`, the tile's size
// kWordRows x kWordVectors, and DotWords(sums, inputs, weights).

template <int kRows, int kVectors>
TFSO_INLINE void WordTile(const uint32_t* const* in_rows, Sum* const* out_rows, int64_t column,
                          WordMatrix weights, const Sum* start) {
  using V = Vector<Sum>;
  using Words = Vector<uint32_t>;
  constexpr int kStep = kLanes<Sum>;
  V sums[kRows][kVectors];
  const uint32_t* in[kRows];
  TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
    const V first = start ? Load<V>(start + column + v * kStep) : V{};
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = first;
  }
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    in[r] = in_rows[r];
    __builtin_prefetch(out_rows[r] + column, 1);
  }
  const uint32_t* panel = weights.words + column;
  int64_t k = 0;
  do {
    Words factors[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) factors[v] = Load<Words>(panel + v * kStep);
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
      const Words value = Splat<Words>(Load<uint32_t>(in[r] + k));
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = DotWords(sums[r][v], value, factors[v]);
      }
    }
    panel += weights.width;
    ++k;
  } while (k < weights.depth);
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      Sum* out = out_rows[r] + column + v * kStep;
      Store(Load<V>(out) + sums[r][v], out);
    }
  }
}

template <int kVectors>
__attribute__((noinline)) void WordPanel(const uint32_t* const* in, Sum* const* out, int64_t rows,
                                         int64_t column, WordMatrix weights, const Sum* start) {
  int64_t row = 0;
  for (; row + kWordRows <= rows; row += kWordRows) {
    WordTile<kWordRows, kVectors>(in + row, out + row, column, weights, start);
  }
  WithCount<kWordRows - 1>(rows - row, [&](auto left) {
    WordTile<left, kVectors>(in + row, out + row, column, weights, start);
  });
}

void AccumulateWordRows(Pairs pairs, Rows<const uint32_t> in, WordMatrix weights, const Sum* start,
                        Rows<Sum> out) {
  constexpr int64_t kBatch = 24;  // As in the float tile.
  static_assert(kBatch % kWordRows == 0 && 2 * kBatch <= kPairLookahead);
  for (int64_t first = 0; first < pairs.count; first += kBatch) {
    const int64_t rows = Min(kBatch, pairs.count - first);
    const uint32_t* in_rows[kBatch];
    Sum* out_rows[kBatch];
    for (int64_t r = 0; r < rows; ++r) {
      in_rows[r] = in.data + pairs.inputs[first + r] * in.stride;
      out_rows[r] = out.data + pairs.outputs[first + r] * out.stride;
      const uint32_t* next = in.data + pairs.inputs[first + rows + r] * in.stride;
      PrefetchRows<kFirstLevel>(&next, 1, {0, weights.depth});
    }
    for (int64_t column = 0; column < weights.width; column += kWordVectors * kLanes<Sum>) {
      const int64_t vectors = Min(kWordVectors, (weights.width - column) / kLanes<Sum>);
      WithCount<kWordVectors>(vectors, [&](auto count) {
        WordPanel<count>(in_rows, out_rows, rows, column, weights, start);
      });
    }
  }
}
