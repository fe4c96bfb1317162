// Rows have their zeros in different channels, so they cannot share weights as a register tile's
// rows do. One row goes at a time, and each product loads its weights from the first-level cache.

using Floats = Vector<float>;
constexpr int kFloats = kLanes<float>;

void Mark(const float* rows, int64_t count, int64_t depth, uint64_t* masks) {
  for (const float* row = rows; row < rows + count * depth; row += depth) {
    for (int64_t first = 0; first < depth; first += kChannelsInMask) {
      const int64_t channels = Min(kChannelsInMask, depth - first);
      uint64_t mask = 0;
      int64_t c = 0;
      for (; c + kFloats <= channels; c += kFloats) {
        mask |= uint64_t{LanesNotZero(Load<Floats>(row + first + c))} << c;
      }
      for (; c < channels; ++c) mask |= uint64_t{row[first + c] != 0} << c;
      *masks++ = mask;
    }
  }
}

// The widest panel whose sums fit the registers, and whose weights for one mask fit 32 KB.
constexpr int kMostVectors = kVectorBytes == 64 ? 8 : 12;

// The next panel's width when `left` vectors remain. All are about equal.
inline int NextPanelVectors(int64_t left) {
  return int(CeilDiv(left, CeilDiv(left, kMostVectors)));
}

bool Pack(const float* matrix, int64_t depth_step, int64_t column_step, int64_t depth,
          int64_t columns, float* packed) {
  Floats products{};  // With zero, which are NaN for a weight that is not finite.
  for (int64_t first = 0; first < columns;) {
    const int64_t panel = NextPanelVectors(CeilDiv(columns - first, kFloats)) * kFloats;
    const int64_t filled = Min(panel, columns - first);
    for (int64_t k = 0; k < depth; ++k, packed += panel) {
      const float* row = matrix + k * depth_step + first * column_step;
      for (int64_t c = 0; c < filled; ++c) packed[c] = row[c * column_step];
      for (int64_t c = filled; c < panel; ++c) packed[c] = 0;
      for (int64_t c = 0; c < panel; c += kFloats) products += Load<Floats>(packed + c) * 0;
    }
    first += panel;
  }
  return LanesNotZero(products) == 0;
}

// One mask's channels of the input rows, times one panel of the weights.
struct Pass {
  Rows<const float> in;
  Rows<const uint64_t> masks;
  const float* weights;
  Rows<float> out;
  float* unfinished;  // [pairs, panel's width]: the sums from one pass to the next.
  bool is_first, is_last;
};

template <int kVectors>
__attribute__((noinline)) void MultiplyNonzeros(const Pairs& some, const Pass& given) {
  // Copies, which the compiler knows that no store to the output can change.
  const Pairs pairs = some;
  const Pass pass = given;
  constexpr int kColumns = kVectors * kFloats;
  constexpr int kPairsAhead = 6;
  for (int64_t p = 0; p < pairs.count; ++p) {
    const uint32_t ahead = pairs.inputs[p + kPairsAhead];
    __builtin_prefetch(pass.masks.data + ahead * pass.masks.stride);
    TFSO_UNROLL for (int c = 0; c < kChannelsInMask; c += kLine<float>) {
      __builtin_prefetch(pass.in.data + ahead * pass.in.stride + c);
    }
    const float* in = pass.in.data + pairs.inputs[p] * pass.in.stride;
    float* out = pass.out.data + pairs.outputs[p] * pass.out.stride;
    float* unfinished = pass.unfinished + p * kColumns;
    Floats sums[kVectors];
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = pass.is_first ? Floats{} : Load<Floats>(unfinished + v * kFloats);
      if (pass.is_last && v * kFloats % kLine<float> == 0) __builtin_prefetch(out + v * kFloats, 1);
    }
    uint64_t left = pass.masks.data[pairs.inputs[p] * pass.masks.stride];
    for (; left != 0; left &= left - 1) {
      const uint64_t channel = __builtin_ctzll(left);
      const Floats value = Splat<Floats>(in[channel]);
      const float* weights = pass.weights + channel * kColumns;
      // Or the compiler would address each load with two registers, which Intel's cores split.
      asm("" : "+r"(weights));
      TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[v] = MulAdd(value, Load<Floats>(weights + v * kFloats), sums[v]);
      }
    }
    TFSO_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (pass.is_last) {
        Store(Load<Floats>(out + v * kFloats) + sums[v], out + v * kFloats);
      } else {
        Store(sums[v], unfinished + v * kFloats);
      }
    }
  }
}

void Accumulate(Pairs pairs, const float* in, const uint64_t* masks, const float* packed,
                int64_t depth, int64_t width, float* out, float* unfinished) {
  const int64_t masks_in_row = CeilDiv(depth, kChannelsInMask);
  for (int64_t column = 0; column < width;) {
    const int vectors = NextPanelVectors((width - column) / kFloats);
    for (int64_t m = 0; m < masks_in_row; ++m) {
      const int64_t channel = m * kChannelsInMask;
      const Pass pass{{in + channel, depth},
                      {masks + m, masks_in_row},
                      packed + column * depth + channel * vectors * kFloats,
                      {out + column, width},
                      unfinished,
                      m == 0,
                      m == masks_in_row - 1};
      WithCount<kMostVectors>(vectors, [&](auto count) { MultiplyNonzeros<count>(pairs, pass); });
    }
    column += vectors * kFloats;
  }
}

// The dense loops reach more of the processor's peak with wider vectors. With 16 bytes, skipping
// has not been timed, and so is never chosen.
constexpr double kLeastZeros = kVectorBytes == 64 ? 0.6 : kVectorBytes == 32 ? 0.4 : 2;

constexpr NonzeroLoops kLoops = {kLeastZeros, Mark, Pack, Accumulate};
