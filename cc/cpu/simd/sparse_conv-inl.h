// The convolution's register tile. It reads input rows where they lie, so nothing is gathered.

int64_t Compact(const uint32_t* entries, int64_t count, const uint32_t* next, uint32_t limit,
                uint32_t* inputs, uint32_t* outputs) {
  int64_t pairs = 0, i = 0;
  for (; i + kCompactStep <= count; i += kCompactStep) {
    __builtin_prefetch(next + i);
    pairs +=
        CompactStep(entries + i, static_cast<uint32_t>(i), limit, inputs + pairs, outputs + pairs);
  }
  for (; i < count; ++i) {
    // An absent entry is written too, and then overwritten. That avoids an unpredictable branch.
    inputs[pairs] = entries[i];
    outputs[pairs] = static_cast<uint32_t>(i);
    pairs += entries[i] < limit;
  }
  return pairs;
}

// Each panel becomes one contiguous [depth, panel width] matrix.
template <class Real>
void Pack(const Real* matrix, int64_t depth_step, int64_t column_step, int64_t depth,
          int64_t columns, Real* packed) {
  int64_t first = 0;
  while (first < columns) {
    const int64_t panel = PanelVectors(CeilDiv(columns - first, kLanes<Real>)) * kLanes<Real>;
    const int64_t filled = Min(panel, columns - first);
    for (int64_t k = 0; k < depth; ++k) {
      const Real* row = matrix + k * depth_step + first * column_step;
      int64_t c = 0;
      if (column_step == 1) {
        for (; c + kLanes<Real> <= filled; c += kLanes<Real>) {
          Store(Load<Vector<Real>>(row + c), packed + c);
        }
      }
      for (; c < filled; ++c) packed[c] = row[c * column_step];
      for (; c < panel; ++c) packed[c] = 0;
      packed += panel;
    }
    first += panel;
  }
}

// The sums start at zero and are added at the end, so that no arithmetic waits for the output rows.
template <int kRows, int kVectors, bool kFused = true, class Real>
TFSO_INLINE void AccumulateTile(const Real* const* in_rows, Real* const* out_rows, int64_t column,
                                Rows<const Real> weight_rows, int64_t depth) {
  const Real* panel = weight_rows.data;
  using V = Vector<Real>;
  V sums[kRows][kVectors];
  const Real* in[kRows];
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    in[r] = in_rows[r];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = V{};
      if (v * kLanes<Real> % kLine<Real> == 0) {
        __builtin_prefetch(out_rows[r] + column + v * kLanes<Real>, 1);
      }
    }
  }
  int64_t k = 0;
  do {
    V weights[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Load<V>(panel + v * kLanes<Real>);
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
      const V value = Splat<V>(in[r][k]);
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kFused ? MulAdd(value, weights[v], sums[r][v]) : value * weights[v] + sums[r][v];
      }
    }
    panel += weight_rows.stride;
    ++k;
  } while (k < depth);
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      Real* out = out_rows[r] + column + v * kLanes<Real>;
      Store(Load<V>(out) + sums[r][v], out);
    }
  }
}

// The pairs that are multiplied as one batch. It is a multiple of every tile's rows, and few enough
// that their input rows stay in the first-level cache while each panel passes over them.
constexpr int64_t kConvBatch = 24;
static_assert(2 * kConvBatch <= kPairLookahead);

// While it works, this prefetches a share of the input rows of the next batch.
template <int kVectors, class Real>
__attribute__((noinline)) void AccumulatePanel(const Real* const* in, Real* const* out,
                                               int64_t rows, int64_t column, Rows<const Real> panel,
 int64_t depth, const Real* const* next, Span ahead) {
  constexpr int kRows = TileRows(kVectors);
  for (; rows >= kRows; rows -= kRows) {
    PrefetchRows<kFirstLevel>(next, kRows, ahead);
    AccumulateTile<kRows, kVectors>(in, out, column, panel, depth);
    in += kRows;
    out += kRows;
    next += kRows;
  }
  PrefetchRows<kFirstLevel>(next, rows, ahead);
  WithCount<kRows - 1>(
      rows, [&](auto left) { AccumulateTile<left, kVectors>(in, out, column, panel, depth); });
}

// The panel of so many vectors that starts at `column`.
template <class Real>
TFSO_INLINE Rows<const Real> PanelOf(Rows<const Real> weights, int64_t depth, int64_t column, int vectors) {
  if (weights.stride == kPacked) return {weights.data + column * depth, vectors * kLanes<Real>};
  return {weights.data + column, weights.stride};
}

template <class Real>
void Accumulate(Pairs pairs, Rows<const Real> in, Rows<const Real> weights, int64_t depth, int64_t width,
                Rows<Real> out) {
  // Each panel prefetches `share` columns of the next batch's input rows.
  const int64_t panels = Max(1, width / (PanelVectors(kMaxPanelVectors * 2) * kLanes<Real>));
  const int64_t share = RoundUp(CeilDiv(depth, panels), kLine<Real>);
  for (int64_t first = 0; first < pairs.count; first += kConvBatch) {
    const int64_t rows = Min(kConvBatch, pairs.count - first);
    const Real *in_rows[kConvBatch], *next_rows[kConvBatch];
    Real* out_rows[kConvBatch];
    for (int64_t r = 0; r < kConvBatch; ++r) {
      in_rows[r] = in.data + pairs.inputs[first + r] * in.stride;
      next_rows[r] = in.data + pairs.inputs[first + r + kConvBatch] * in.stride;
      out_rows[r] = out.data + pairs.outputs[first + r] * out.stride;
    }
    Span ahead{0, 0};
    for (int64_t column = 0; column < width;) {
      const int vectors = PanelVectors((width - column) / kLanes<Real>);
      ahead = {ahead.end, Min(depth, ahead.end + share)};
      WithCount<kMaxPanelVectors>(vectors, [&](auto count) {
        AccumulatePanel<count>(in_rows, out_rows, rows, column, PanelOf(weights, depth, column, count), depth,
                               next_rows, ahead);
      });
      column += vectors * kLanes<Real>;
    }
  }
}

template <class Real>
void AccumulateUnfused(Pairs pairs, Rows<const Real> in, Rows<const Real> weights, int64_t depth,
                       int64_t width, Rows<Real> out) {
  constexpr int kRows = 4;
  for (int64_t first = 0; first < pairs.count; first += kRows) {
    const Real* in_rows[kRows];
    Real* out_rows[kRows];
    for (int r = 0; r < kRows; ++r) {
      in_rows[r] = in.data + pairs.inputs[first + r] * in.stride;
      out_rows[r] = out.data + pairs.outputs[first + r] * out.stride;
    }
    for (int64_t column = 0; column < width;) {
      const int vectors = PanelVectors((width - column) / kLanes<Real>);
      Rows<const Real> panel = PanelOf(weights, depth, column, vectors);
      for (int v = 0; v < vectors; ++v) {
        WithCount<kRows>(Min(kRows, pairs.count - first), [&](auto rows) {
          AccumulateTile<rows, 1, false>(in_rows, out_rows, column, panel, depth);
        });
        column += kLanes<Real>;
        panel.data += kLanes<Real>;
      }
    }
  }
}

template <class Real>
void AccumulateDepthwise(Pairs pairs, const Real* in, const Real* weights, int64_t width,
bool fused, Real* out) {
  using V = Vector<Real>;
  for (int64_t p = 0; p < pairs.count; ++p) {
    const Real* from = in + pairs.inputs[p] * width;
    Real* to = out + pairs.outputs[p] * width;
    for (int64_t c = 0; c < width; c += kLanes<Real>) {
      const V value = Load<V>(from + c);
      const V weight = Load<V>(weights + c);
      const V sum = Load<V>(to + c);
      Store(fused ? MulAdd(value, weight, sum) : value * weight + sum, to + c);
    }
  }
}

template <class Real>
constexpr ConvLoops<Real> kLoops = {kLanes<Real>, Compact, Pack<Real>, Accumulate<Real>, AccumulateUnfused<Real>,
                                    AccumulateDepthwise<Real>};
