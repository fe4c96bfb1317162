// Pooling's loops. An output's columns are held in registers while its members pass.

// A few vectors of adjacent columns. A single column is a vector of one lane.
template <class Real, int kVectorCount, int kLaneCount>
struct Strip {
  static constexpr int kVectors = kVectorCount;
  static constexpr int kWidth = kLaneCount;
  typedef Real Values __attribute__((vector_size(kWidth * sizeof(Real))));
  typedef int32_t RowNumbers __attribute__((vector_size(kWidth * sizeof(int32_t))));
  using Mask = decltype(Values{} < Values{});

  const Real* in;  // At the strip's first column.
  int64_t column, channels;

  // Calls `body(vector, values)` for the member that `row` points to.
  template <class Body>
  TFSO_INLINE void Read(const uint32_t* row, Body&& body) const {
    const Real* here = in + row[0] * channels;
    const Real* ahead = in + row[kMemberLookahead] * channels;
    // The first strip prefetches the whole row, for all strips. Memory delivers whole rows twice as
    // fast as parts of rows.
    for (int64_t c = 0; column == 0 && c < channels; c += kLine<Real>) {
      __builtin_prefetch(ahead + c);
    }
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) body(v, Load<Values>(here + v * kWidth));
  }

  template <class T, class Part>
  TFSO_INLINE void Write(T* matrix, int64_t output, Part&& part) const {
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      T* to = matrix + output * channels + column + v * kWidth;
      if (v * kWidth % kLine<T> == 0) __builtin_prefetch(to + kMemberLookahead * channels, 1);
      Store(part(v), to);
    }
  }
};

// Calls `body(strip, output, first member, end of members)` to cover every output's row.
template <int kMostVectors, class Real, class Body>
TFSO_INLINE void ForStrips(Members members, const Real* in, int64_t channels, Body&& body) {
  for (int64_t output = 0; output < members.outputs; ++output) {
    const uint32_t* first = members.rows + members.starts[output];
    const uint32_t* end = members.rows + members.starts[output + 1];
    int64_t column = 0;
    const auto cover = [&](auto strip) __attribute__((always_inline)) {
      constexpr int64_t kColumns = strip.kVectors * strip.kWidth;
      for (; column + kColumns <= channels; column += kColumns) {
        body(decltype(strip){in + column, column, channels}, output, first, end);
      }
    };
    cover(Strip<Real, kMostVectors, kLanes<Real>>{});
    if constexpr (kMostVectors > 4) cover(Strip<Real, 4, kLanes<Real>>{});
    cover(Strip<Real, 2, kLanes<Real>>{});
    cover(Strip<Real, 1, kLanes<Real>>{});
    cover(Strip<Real, 1, 1>{});
  }
}

// Calls `add(member, sums)` for each member in order. Very many members are summed in runs, which
// keeps even the 4,096 taps of the largest window within 1e-5 in float32.
template <class V, int kVectors, class Add>
TFSO_INLINE void SumMembers(const uint32_t* row, const uint32_t* end, V (&sums)[kVectors],
                            Add&& add) {
  if (__builtin_expect(end - row <= 2 * kSumRun, 1)) {
    for (; row < end; ++row) add(row, sums);
    return;
  }
  while (row < end) {
    const uint32_t* stop = row + Min(kSumRun, end - row);
    V run[kVectors] = {};
    for (; row < stop; ++row) add(row, run);
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) { sums[v] += run[v]; }
  }
}

// tfso::Exceeds for vectors: a mask of the lanes in which `value` is the new maximum.
template <class V>
TFSO_INLINE auto Wins(V value, V best) {
  return ~(value <= best) & (best == best);
}

template <class Real>
void Merge(Members members, const Real* in, Windows windows, Real* out) {
  ForStrips<8>(members, in, windows.channels, [&](auto strip, int64_t o, auto* row, auto* end) {
    using V = typename decltype(strip)::Values;
    const Real divisor = windows.Divisor(end - row);
    V result[strip.kVectors] = {};
    if (row < end) {
      strip.Read(row, [&](int v, V x) { result[v] = x; });
      ++row;
    }
    if (windows.pooling == Pooling::kMax) {
      for (; row < end; ++row) {
        strip.Read(row, [&](int v, V x) { result[v] = Wins(x, result[v]) ? x : result[v]; });
      }
      return strip.Write(out, o, [&](int v) { return result[v]; });
    }
    SumMembers(row, end, result,
               [&](const uint32_t* member, V* sums) __attribute__((always_inline)) {
                 strip.Read(member, [&](int v, V x) { sums[v] += x; });
               });
    if (windows.pooling == Pooling::kSum) {
      return strip.Write(out, o, [&](int v) { return result[v]; });
    }
    strip.Write(out, o, [&](int v) { return result[v] / divisor; });
  });
}

template <class Real>
void Rank(Members members, const Real* in, int64_t channels, Real* maxima, uint32_t* winners) {
  ForStrips<4>(members, in, channels, [&](auto strip, int64_t o, auto* row, auto* end) {
    using S = decltype(strip);
    using V = typename S::Values;
    using Mask = typename S::Mask;
    V best[S::kVectors] = {};
    Mask winner[S::kVectors];
    for (Mask& part : winner) part = Mask{} + int32_t(row < end ? *row : kAbsent);
    if (row < end) {
      strip.Read(row, [&](int v, V x) { best[v] = x; });
      ++row;
    }
    for (; row < end; ++row) {
      strip.Read(row, [&](int v, V x) {
        const Mask wins = Wins(x, best[v]);
        winner[v] = wins ? Mask{} + int32_t(*row) : winner[v];
        best[v] = wins ? x : best[v];
      });
    }
    if (maxima) strip.Write(maxima, o, [&](int v) { return best[v]; });
    strip.Write(winners, o,
                [&](int v) { return __builtin_convertvector(winner[v], typename S::RowNumbers); });
  });
}

template <class Real>
void Share(Members members, const Real* grad, int64_t channels, Shares<Real> shares,
           int64_t first_row, Real* out) {
  ForStrips<8>(members, grad, channels, [&](auto strip, int64_t o, auto* row, auto* end) {
    using S = decltype(strip);
    using V = typename S::Values;
    V sum[S::kVectors] = {};
    SumMembers(row, end, sum, [&](const uint32_t* member, V* sums) __attribute__((always_inline)) {
      if (shares.divisors) {
        strip.Read(member, [&](int v, V x) { sums[v] += x / shares.divisors[*member]; });
        return;
      }
      const uint32_t* winners = shares.winners + *member * channels + strip.column;
      strip.Read(member, [&](int v, V x) {
        const auto won = Load<typename S::RowNumbers>(winners + v * S::kWidth) ==
                         static_cast<int32_t>(first_row + o);
        sums[v] += __builtin_convertvector(won, typename S::Mask) ? x : V{};
      });
    });
    strip.Write(out, o, [&](int v) { return sum[v]; });
  });
}

// FindSoleInputs for a `count` that is a multiple of kWidth. It prefetches the `count` entries that
// follow, which the next call will want.
template <int kWidth>
TFSO_INLINE bool FindSoleInputsBy(Table table, int64_t first, int64_t count, int64_t* rows) {
  using Entries = typename VectorOf<uint32_t, kWidth>::Type;
  Entries clashes = {};
  for (int64_t r = 0; r < count; r += kWidth) {
    // Sums row + 1 over the taps that are present, so 0 means none so far. A tap that is present
    // when the sum is not 0 is a second input.
    Entries sums = {};
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      const uint32_t* at = table.entries + tap * table.outputs + first + r;
      __builtin_prefetch(at + count, 0, kSecondLevel);
      const Entries entries = Load<Entries>(at);
      const Entries present = Entries(entries < uint32_t(table.inputs));
      clashes |= sums & present;
      sums += (entries + 1) & present;
    }
    for (int lane = 0; lane < kWidth; ++lane) rows[r + lane] = int64_t{sums[lane]} - 1;
  }
  uint32_t any = 0;
  for (int lane = 0; lane < kWidth; ++lane) any |= clashes[lane];
  return !any;
}

bool FindSoleInputs(Table table, int64_t first, int64_t count, int64_t* rows) {
  const int64_t whole = count - count % kLanes<uint32_t>;
  return FindSoleInputsBy<kLanes<uint32_t>>(table, first, whole, rows) &&
         FindSoleInputsBy<1>(table, first + whole, count - whole, rows + whole);
}

template <class Real>
constexpr PoolLoops<Real> kLoops = {Merge<Real>, Rank<Real>, Share<Real>, FindSoleInputs};
