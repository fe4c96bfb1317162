// Adds weighted rows. Products are rounded before they are added, so that every instruction set
// gives the same bits.

// Whether a corner has a site cannot be predicted. So those that have are listed first, without a
// branch, for a run of corners at a time.
constexpr int64_t kListedCorners = 128;

template <class Real>
struct Terms {
  const Real* rows[kListedCorners];
  Real weights[kListedCorners];
};

// Sums kCount vectors or scalars of each row, from `column` on.
template <class V, int kCount, class Real>
TFSO_INLINE void AddColumns(const Terms<Real>& terms, Span listed, int64_t column, bool continues,
                            Real* out) {
  constexpr int kWidth = sizeof(V) / sizeof(Real);
  V sums[kCount];
  TFSO_UNROLL for (int v = 0; v < kCount; ++v) {
    sums[v] = continues ? Load<V>(out + column + v * kWidth) : V{};
  }
  for (int64_t i = listed.begin; i < listed.end; ++i) {
    TFSO_UNROLL for (int v = 0; v < kCount; ++v) {
      sums[v] += terms.weights[i] * Load<V>(terms.rows[i] + column + v * kWidth);
    }
  }
  TFSO_UNROLL for (int v = 0; v < kCount; ++v) Store(sums[v], out + column + v * kWidth);
}

// `continues` says that `out` already holds the sum of the point's earlier corners.
template <class Real>
TFSO_INLINE void AddRows(const Terms<Real>& terms, Span listed, int64_t channels, bool continues,
                         Real* out) {
  int64_t column = 0;
  for (; column + 4 * kLanes<Real> <= channels; column += 4 * kLanes<Real>) {
    AddColumns<Vector<Real>, 4>(terms, listed, column, continues, out);
  }
  for (; column + kLanes<Real> <= channels; column += kLanes<Real>) {
    AddColumns<Vector<Real>, 1>(terms, listed, column, continues, out);
  }
  for (; column < channels; ++column) AddColumns<Real, 1>(terms, listed, column, continues, out);
}

template <class Real>
void BlendPoints(const Blend& given, const Real* features, int64_t first, int64_t count,
                 Real* sums) {
  const Blend blend = given;  // A copy, which the stores below cannot be taken to change.
  const int64_t channels = blend.channels;
  const int64_t points_at_once = Max(1, kListedCorners / Max(1, blend.corners));
  for (int64_t done = 0; done < count; done += points_at_once) {
    const int64_t points = Min(points_at_once, count - done);
    // Only a raw op can have so many corners that this takes a second turn.
    for (int64_t corner = 0; corner < Max(1, blend.corners); corner += kListedCorners) {
      const int64_t corners = Min(kListedCorners, blend.corners - corner);
      Terms<Real> terms;
      int64_t starts[kListedCorners + 1];
      int64_t listed = 0;
      for (int64_t p = 0; p < points; ++p) {
        starts[p] = listed;
        const int64_t begin = (first + done + p) * blend.corners + corner;
        for (int64_t entry = begin; entry < begin + corners; ++entry) {
          terms.rows[listed] = features + (blend.Has(entry) ? blend.rows[entry] : 0) * channels;
          terms.weights[listed] = Real(blend.weights[entry]);
          listed += blend.Adds(entry);
        }
      }
      starts[points] = listed;
      PrefetchRows<kFirstLevel>(terms.rows, listed, {0, Min(channels, 4 * kLine<Real>)});
      for (int64_t p = 0; p < points; ++p) {
        AddRows(terms, {starts[p], starts[p + 1]}, channels, corner > 0,
                sums + (done + p) * channels);
      }
    }
  }
}

template <class Real>
constexpr BlendLoops<Real> kLoops = {BlendPoints<Real>};
