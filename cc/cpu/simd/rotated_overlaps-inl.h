// The compiler vectorises these loops.

int64_t FindNear(Circle own, Circles circles, int64_t count, uint32_t* near) {
  uint32_t is_apart[kMostCircles];
  TFSO_INDEPENDENT for (int64_t i = 0; i < count; ++i) {
    is_apart[i] =
        AreApart(circles.x[i] - own.x, circles.y[i] - own.y, circles.radius[i] + own.radius);
  }
  std::fill(is_apart + count, is_apart + RoundUp(count, kCompactStep), 1);
  int64_t found = 0;
  uint32_t unused[kCompactStep];
  for (int64_t i = 0; i < count; i += kCompactStep) {
    found += CompactStep(is_apart + i, i, 1, unused, near + found);
  }
  return found;
}

// Pairs are computed in groups that fill the widest vector, so that no loop has a scalar tail.
constexpr int kGroupBoxes = 8;

// Boxes, field by field. With several groups, the stores that fill a tile are done before it is
// read.
constexpr int kTileBoxes = 8 * kGroupBoxes;
struct alignas(64) BoxTile {
  double fields[kRotatedBoxFields][kTileBoxes];

  TFSO_INLINE void Set(int i, const RotatedBox<double>& box) {
    const double values[] = {box.x,      box.y,   box.z,   box.half_x, box.half_y,
                             box.half_z, box.yaw, box.cos, box.sin};
    TFSO_UNROLL for (int f = 0; f < kRotatedBoxFields; ++f) fields[f][i] = values[f];
  }
  TFSO_INLINE RotatedBox<double> operator[](int i) const {
    return {fields[0][i], fields[1][i], fields[2][i], fields[3][i], fields[4][i],
            fields[5][i], fields[6][i], fields[7][i], fields[8][i]};
  }
};

template <RotatedOverlap kKind>
__attribute__((noinline, flatten)) void TileOverlaps(const BoxTile& first, const BoxTile& second,
                                                     int count, double has_height,
                                                     double* __restrict output) {
  for (int start = 0; start < count; start += kGroupBoxes) {
    TFSO_INDEPENDENT for (int lane = 0; lane < kGroupBoxes; ++lane) {
      const int i = start + lane;
      output[i] = boxes::RotatedPairing<kKind, double>(first[i], second[i], has_height).Value();
    }
  }
}

void Overlaps(const RotatedRun& run, double* output) {
  decltype(&TileOverlaps<RotatedOverlap::kIou>) tile_overlaps = nullptr;
  WithRotatedOverlap(run.kind, [&](auto kind) { tile_overlaps = TileOverlaps<kind.value>; });
  BoxTile first, second;
  for (int64_t start = 0; start < run.count; start += kTileBoxes) {
    const int count = Min(kTileBoxes, run.count - start);
    const int padded = RoundUp(count, kGroupBoxes);
    // The last pair fills up the last group.
    const auto pair = [&](int i) { return start + Min(i, count - 1); };
    if (run.aligned) {
      for (int i = 0; i < padded; ++i) first.Set(i, run.first[pair(i)]);
    } else if (start == 0) {
      const RotatedBox<double> only = *run.first;
      for (int i = 0; i < padded; ++i) first.Set(i, only);
    }
    for (int i = 0; i < padded; ++i) second.Set(i, run.second[run.chosen[pair(i)]]);
    double values[kTileBoxes];
    tile_overlaps(first, second, count, run.has_height, values);
    std::copy_n(values, count, output + start);
  }
}

constexpr RotatedLoops kLoops = {FindNear, Overlaps};
