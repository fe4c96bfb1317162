// Compiler vector types. Load, Store and arithmetic also work on scalars, so one body can serve
// a loop and its remainder.

template <class Real, int kWidth = kVectorBytes / sizeof(Real)>
struct VectorOf {
  typedef Real Type __attribute__((vector_size(kWidth * sizeof(Real))));
};
template <class Real>
using Vector = typename VectorOf<Real>::Type;

template <class Real>
constexpr int kLanes = kVectorBytes / sizeof(Real);

template <class V, class Real>
TFSO_INLINE V Load(const Real* from) {
  V value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

template <class V, class Real>
TFSO_INLINE void Store(V value, Real* to) {
  std::memcpy(to, &value, sizeof(value));
}

// Puts `value` in every lane. Adding zero would turn -0 into 0, so the compiler would have to do
// the addition. Subtracting zero changes nothing, and compiles to a bare broadcast.
template <class V, class Real>
TFSO_INLINE V Splat(Real value) {
  return value - V{};
}

// Calls `body(V{}, column)` with vectors while they fit, and then with scalars.
template <class Real, class Body>
TFSO_INLINE void ForColumns(int64_t width, Body&& body) {
  int64_t column = 0;
  for (; column + kLanes<Real> <= width; column += kLanes<Real>) body(Vector<Real>{}, column);
  for (; column < width; ++column) body(Real{}, column);
}

// The values in one cache line.
template <class Real>
constexpr int64_t kLine = 64 / sizeof(Real);

struct Span {
  int64_t begin, end;
};

// Which cache a prefetch fills.
constexpr int kFirstLevel = 3;
constexpr int kSecondLevel = 2;

// Rows that a table picks out follow no pattern that the hardware could predict.
template <int kLevel, class Real>
TFSO_INLINE void PrefetchRows(const Real* const* rows, int64_t count, Span columns) {
  for (int64_t c = columns.begin; c < columns.end; c += kLine<Real>) {
    for (int64_t r = 0; r < count; ++r) __builtin_prefetch(rows[r] + c, 0, kLevel);
  }
}

// A register tile holds its sums in three quarters of the registers; operands take the rest. That
// is enough independent sums to hide the latency of two multiply-add units.
constexpr int kTileSums = kRegisters * 3 / 4;
constexpr int kMaxPanelVectors = kRegisters == 16 ? 3 : 4;

// Beyond 8 rows, their addresses no longer fit in the general registers.
constexpr int TileRows(int vectors) { return kTileSums / vectors < 8 ? kTileSums / vectors : 8; }

// A matrix's columns are cut into panels, each as wide as a register tile. This is the next panel's
// width when `left` vectors remain. It never leaves a single vector for the last panel, which would
// spend more time loading than multiplying.
constexpr int PanelVectors(int64_t left) {
  if (left <= kMaxPanelVectors) return static_cast<int>(left);
  if (kRegisters == 16) return 2;
  return left == 5 ? 3 : 4;
}

// As tfso::WithCount, but compiled for this instruction set, so that `body` can be inlined. For a
// count of 0 it does nothing.
template <int kMost, class Body>
TFSO_INLINE void WithCount(int64_t value, Body&& body) {
  if (value == kMost) return body(std::integral_constant<int, kMost>{});
  if constexpr (kMost > 1) WithCount<kMost - 1>(value, body);
}
