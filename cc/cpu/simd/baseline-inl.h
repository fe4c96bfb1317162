// What every processor of the architecture has: SSE2 on x86-64, NEON on Arm.

constexpr int kVectorBytes = 16;

#ifdef __aarch64__
constexpr int kRegisters = 32;
inline float32x4_t MulAdd(float32x4_t a, float32x4_t b, float32x4_t c) {
  return vfmaq_f32(c, a, b);
}
inline float64x2_t MulAdd(float64x2_t a, float64x2_t b, float64x2_t c) {
  return vfmaq_f64(c, a, b);
}
#else
constexpr int kRegisters = 16;
template <class V>
V MulAdd(V a, V b, V c) {
  return a * b + c;
}
#endif

// These three are for vectors of two doubles.
template <class V>
V SquareRoot(V a) {
  return V{__builtin_sqrt(a[0]), __builtin_sqrt(a[1])};
}
// A bit for each lane in which a < b, or a <= b.
template <class V>
unsigned LanesBelow(V a, V b) {
  return unsigned(a[0] < b[0]) | unsigned(a[1] < b[1]) << 1;
}
template <class V>
unsigned LanesAtMost(V a, V b) {
  return unsigned(a[0] <= b[0]) | unsigned(a[1] <= b[1]) << 1;
}

// A bit for each of four floats that is not zero. NaN has one.
template <class V>
unsigned LanesNotZero(V a) {
  return unsigned(a[0] != 0) | unsigned(a[1] != 0) << 1 | unsigned(a[2] != 0) << 2 |
         unsigned(a[3] != 0) << 3;
}

#ifdef __x86_64__
inline void StreamStore(__m128 bits, float* to) { _mm_stream_ps(to, bits); }
inline void FinishStreaming() { _mm_sfence(); }
#else
template <class V>
void StreamStore(V bits, float* to) {
  std::memcpy(to, &bits, sizeof(bits));
}
inline void FinishStreaming() {}
#endif

// Of kCompactStep entries, writes those below `limit` to `inputs` and their indices, counted from
// `index`, to `outputs`. Returns how many there are. It may write all kCompactStep places.
constexpr int kCompactStep = 1;
inline int CompactStep(const uint32_t* entries, uint32_t index, uint32_t limit, uint32_t* inputs,
                       uint32_t* outputs) {
  const uint32_t entry = *entries;
  *inputs = entry;
  *outputs = index;
  return entry < limit ? 1 : 0;
}

constexpr int kHalfStep = 1;
inline void WidenStep(const Float16* halves, float* floats) { *floats = float(*halves); }
inline void NarrowStep(const float* floats, Float16* halves) { *halves = Float16(*floats); }
