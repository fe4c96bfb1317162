// The kernel gradient's register tile: a few input channels by one panel, summed over pairs.

// Pairs that a tile sums in registers. Their input rows stay in the first-level cache.
constexpr int64_t kGradBatch = 48;
static_assert(kGradBatch <= kPairLookahead);

// The first tile of a panel copies the gradient's rows to `panel`, and the others read them there.
// In place, rows a power of two apart would evict each other from the first-level cache.
template <bool kFirst, int kRows, int kVectors, class Real>
TFSO_INLINE void CorrelateTile(const Real* const* in_rows, int64_t channel,
                               const Real* const* grad_rows, int64_t column, Real* panel,
                               int64_t count, Real* out, int64_t width) {
  using V = Vector<Real>;
  V sums[kRows][kVectors];
  out += channel * width + column;
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    __builtin_prefetch(out + r * width, 1);
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = V{};
  }
  if (count < 1) __builtin_unreachable();
  TFSO_UNROLL_BY_4 for (int64_t p = 0; p < count; ++p) {
    const Real* in = in_rows[p] + channel;
    // Hides where `in` came from. Otherwise the compiler keeps an offset for each channel in a
    // register of its own, and runs out of them.
    asm("" : "+r"(in));
    const Real* grad = kFirst ? grad_rows[p] + column : panel;
    V grads[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      grads[v] = Load<V>(grad + v * kLanes<Real>);
      if (kFirst) Store(grads[v], panel + v * kLanes<Real>);
    }
    TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
      const V value = Splat<V>(in[r]);
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = MulAdd(value, grads[v], sums[r][v]);
      }
    }
    panel += kVectors * kLanes<Real>;
  }
  TFSO_UNROLL for (int r = 0; r < kRows; ++r) {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      Real* to = out + r * width + v * kLanes<Real>;
      Store(Load<V>(to) + sums[r][v], to);
    }
  }
}

// Spreads the prefetching of the next batch's rows over this batch's tiles.
template <class Real>
struct Lookahead {
  const Real *in[kGradBatch], *grad[kGradBatch];
  int64_t count, per_tile, depth, width, done;

  TFSO_INLINE void Step() {
    const int64_t rows = Min(per_tile, count - done);
    PrefetchRows<kSecondLevel>(in + done, rows, {0, depth});
    PrefetchRows<kSecondLevel>(grad + done, rows, {0, width});
    done += rows;
  }
};

template <int kVectors, class Real>
__attribute__((noinline)) void CorrelatePanel(const Real* const* in, int64_t depth,
                                              const Real* const* grad, int64_t column,
                                              int64_t count, Real* sums, int64_t width,
                                              Lookahead<Real>& ahead) {
  constexpr int kRows = TileRows(kVectors);
  alignas(64) Real panel[kGradBatch * kVectors * kLanes<Real>];
  int64_t channel = 0;
  while (channel < depth) {
    const int64_t left = depth - channel;
    int64_t rows = Min(left, kRows);
    // The last two tiles share their rows evenly. A thin tile has too few sums to keep the
    // multipliers busy.
    if (left > kRows && left < 2 * kRows) rows = (left + 1) / 2;
    ahead.Step();
    WithCount<kRows>(rows, [&](auto n) {
      if (channel == 0) {
        CorrelateTile<true, n, kVectors>(in, channel, grad, column, panel, count, sums, width);
      } else {
        CorrelateTile<false, n, kVectors>(in, channel, grad, column, panel, count, sums, width);
      }
    });
    channel += rows;
  }
}

template <class Real>
void Correlate(Pairs pairs, Rows<const Real> in, Rows<const Real> grad, int64_t depth,
               int64_t width, Real* sums) {
  const int64_t batch = CeilDiv(pairs.count, Max(1, CeilDiv(pairs.count, kGradBatch)));
  const int64_t tiles = Max(1, depth * width / (kTileSums * kLanes<Real>));
  Lookahead<Real> ahead;
  ahead.per_tile = CeilDiv(batch, tiles);
  ahead.depth = depth;
  ahead.width = width;
  for (int64_t first = 0; first < pairs.count; first += batch) {
    const int64_t count = Min(batch, pairs.count - first);
    const Real *in_rows[kGradBatch], *grad_rows[kGradBatch];
    for (int64_t p = 0; p < count; ++p) {
      in_rows[p] = in.data + pairs.inputs[first + p] * in.stride;
      grad_rows[p] = grad.data + pairs.outputs[first + p] * grad.stride;
      ahead.in[p] = in.data + pairs.inputs[first + count + p] * in.stride;
      ahead.grad[p] = grad.data + pairs.outputs[first + count + p] * grad.stride;
    }
    ahead.count = count;
    ahead.done = 0;
    for (int64_t column = 0; column < width;) {
      const int vectors = PanelVectors((width - column) / kLanes<Real>);
      WithCount<kMaxPanelVectors>(vectors, [&](auto n) {
        CorrelatePanel<n>(in_rows, depth, grad_rows, column, count, sums, width, ahead);
      });
      column += vectors * kLanes<Real>;
    }
  }
}

template <class Real>
void CorrelateDepthwise(Pairs pairs, const Real* in, const Real* grad, int64_t width, Real* sums) {
  using V = Vector<Real>;
  constexpr int64_t kBatch = 16;
  for (int64_t first = 0; first < pairs.count; first += kBatch) {
    for (int64_t c = 0; c < width; c += kLanes<Real>) {
      V sum{};
      for (int64_t p = first; p < Min(first + kBatch, pairs.count); ++p) {
        sum = MulAdd(Load<V>(in + pairs.inputs[p] * width + c),
                     Load<V>(grad + pairs.outputs[p] * width + c), sum);
      }
      Store(Load<V>(sums + c) + sum, sums + c);
    }
  }
}

template <class Real>
constexpr KernelGradLoops<Real> kLoops = {Correlate<Real>, CorrelateDepthwise<Real>};
