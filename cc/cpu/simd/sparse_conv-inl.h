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

// Some columns of one tap's product: out[o][0, panel's width) += in[i] @ weights.
template <class Real>
struct Panel {
  Rows<const Real> in, weights;
  Rows<Real> out;
  int64_t depth;
};

// The panel of so many vectors that starts at `column`.
template <class Real>
TFSO_INLINE Panel<Real> PanelOf(Panel<Real> whole, int64_t column, int vectors) {
  const bool is_packed = whole.weights.stride == kPacked;
  whole.weights.data += is_packed ? column * whole.depth : column;
  if (is_packed) whole.weights.stride = vectors * kLanes<Real>;
  whole.out.data += column;
  return whole;
}

// A processor cannot predict where a long loop ends, so one over many channels is unrolled.
enum class Loop { kPlain, kUnrolled, kUnfused };
constexpr int64_t kMostChannelsPlain = 32;

// Takes the first kRows of the pairs. Their addresses are worked out here, where the integer units
// would otherwise be idle. The sums start at zero and are added at the end, so that no arithmetic
// waits for the output rows.
template <int kRows, int kVectors, Loop kLoop, class Real>
TFSO_INLINE void AccumulateTile(const uint32_t* inputs, const uint32_t* outputs,
                                const Panel<Real>& panel) {
  using V = Vector<Real>;
  V sums[kRows][kVectors];
  const Real* in[kRows];
  Real* out[kRows];
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    in[r] = panel.in.data + inputs[r] * panel.in.stride;
    out[r] = panel.out.data + outputs[r] * panel.out.stride;
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = V{};
      if (v * kLanes<Real> % kLine<Real> == 0) __builtin_prefetch(out[r] + v * kLanes<Real>, 1);
    }
  }
  const Real* row = panel.weights.data;
  const auto add_channel = [&](int64_t k) __attribute__((always_inline)) {
    V weights[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Load<V>(row + v * kLanes<Real>);
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
      const V value = Splat<V>(in[r][k]);
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kLoop == Loop::kUnfused ? value * weights[v] + sums[r][v]
                                             : V(MulAdd(value, weights[v], sums[r][v]));
      }
    }
    row += panel.weights.stride;
  };
  if (panel.depth < 1) __builtin_unreachable();
  if constexpr (kLoop == Loop::kUnrolled) {
    TFSO_UNROLL_BY_4 for (int64_t k = 0; k < panel.depth; ++k) add_channel(k);
  } else {
    for (int64_t k = 0; k < panel.depth; ++k) add_channel(k);
  }
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      Real* to = out[r] + v * kLanes<Real>;
      Store(Load<V>(to) + sums[r][v], to);
    }
  }
}

// The pairs that are multiplied as one batch. It is a multiple of every tile's rows, and few enough
// that their input rows stay in the first-level cache while each panel passes over them.
constexpr int64_t kConvBatch = 24;
static_assert(2 * kConvBatch <= kPairLookahead);

// While it works, this prefetches the columns `ahead` of the input rows one batch further on.
template <int kVectors, Loop kLoop, class Real>
__attribute__((noinline)) void AccumulatePanel(const Pairs& some, const Panel<Real>& given,
                                               Span ahead) {
  // Copies, which the compiler knows that no store to the output can change.
  const Pairs pairs = some;
  const Panel<Real> panel = given;
  constexpr int kRows = TileRows(kVectors);
  int64_t p = 0;
  for (; p + kRows <= pairs.count; p += kRows) {
    for (int64_t c = ahead.begin; c < ahead.end; c += kLine<Real>) {
      TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
        __builtin_prefetch(panel.in.data + pairs.inputs[p + kConvBatch + r] * panel.in.stride + c);
      }
    }
    AccumulateTile<kRows, kVectors, kLoop>(pairs.inputs + p, pairs.outputs + p, panel);
  }
  WithCount<kRows - 1>(pairs.count - p, [&](auto rows) __attribute__((always_inline)) {
    AccumulateTile<rows, kVectors, Loop::kPlain>(pairs.inputs + p, pairs.outputs + p, panel);
  });
}

template <class Real>
void Accumulate(Pairs pairs, Rows<const Real> in, Rows<const Real> weights, int64_t depth,
                int64_t width, Rows<Real> out) {
  // Each panel prefetches `share` columns of the next batch's input rows.
  const int64_t panels = Max(1, width / (PanelVectors(kMaxPanelVectors * 2) * kLanes<Real>));
  const int64_t share = RoundUp(CeilDiv(depth, panels), kLine<Real>);
  const int64_t batch = width <= kMaxPanelVectors * kLanes<Real> ? pairs.count : kConvBatch;
  for (int64_t first = 0; first < pairs.count; first += batch) {
    const Pairs some{pairs.inputs + first, pairs.outputs + first, Min(batch, pairs.count - first)};
    Span ahead{0, 0};
    for (int64_t column = 0; column < width;) {
      const int vectors = PanelVectors((width - column) / kLanes<Real>);
      ahead = {ahead.end, Min(depth, ahead.end + share)};
      WithCount<kMaxPanelVectors>(vectors, [&](auto count) __attribute__((always_inline)) {
        const Panel<Real> panel = PanelOf<Real>({in, weights, out, depth}, column, count);
        if (depth <= kMostChannelsPlain) {
          AccumulatePanel<count, Loop::kPlain>(some, panel, ahead);
        } else {
          AccumulatePanel<count, Loop::kUnrolled>(some, panel, ahead);
        }
      });
      column += vectors * kLanes<Real>;
    }
  }
}

template <class Real>
void AccumulateUnfused(Pairs pairs, Rows<const Real> in, Rows<const Real> weights, int64_t depth,
                       int64_t width, Rows<Real> out) {
  constexpr int kRows = 4;
  for (int64_t column = 0; column < width;) {
    const int vectors = PanelVectors((width - column) / kLanes<Real>);
    const Panel<Real> panel = PanelOf<Real>({in, weights, out, depth}, column, vectors);
    for (int64_t p = 0; p < pairs.count; p += kRows) {
      for (int v = 0; v < vectors; ++v) {
        WithCount<kRows>(Min(kRows, pairs.count - p), [&](auto rows) {
          AccumulateTile<rows, 1, Loop::kUnfused>(pairs.inputs + p, pairs.outputs + p,
                                                  PanelOf(panel, v * kLanes<Real>, 1));
        });
      }
    }
    column += vectors * kLanes<Real>;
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
      Store(fused ? V(MulAdd(value, weight, sum)) : value * weight + sum, to + c);
    }
  }
}

template <class Real>
constexpr ConvLoops<Real> kLoops = {kLanes<Real>,
                                    Compact,
                                    Pack<Real>,
                                    Accumulate<Real>,
                                    AccumulateUnfused<Real>,
                                    AccumulateDepthwise<Real>};
