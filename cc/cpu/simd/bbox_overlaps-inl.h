// A run of pairs takes the boxes of `second` in turn. Each is paired with the one box of `first`,
// or if they are aligned, with the box at the same index. The compiler vectorises these loops.

template <class Real>
TFSO_INLINE Box<Real> BoxAt(Rows<const Real> fields, int64_t i) {
  const Real* at = fields.data + i;
  const int64_t s = fields.stride;
  return {at[0], at[s], at[2 * s], at[3 * s], at[4 * s], at[5 * s], at[6 * s]};
}

// Calls `body(i, pairing)` for each pair.
template <class Real, class Body>
TFSO_INLINE void ForPairs(const BoxRun<Real>& given, Body body) {
  const BoxRun<Real> run = given;  // A copy, which the stores in `body` cannot change.
  WithOverlap(run.kind, [&](auto kind) {
    using Pairing = boxes::Pairing<kind.value, Real>;
    const Box<Real> only = BoxAt(run.first, 0);
    if (run.aligned) {
      TFSO_INDEPENDENT for (int64_t i = 0; i < run.count; ++i) {
        body(i, Pairing(BoxAt(run.first, i), BoxAt(run.second, i), run.offset));
      }
    } else if (kind.value == Overlap::kIou && !run.has_far_boxes) {
      // The commonest loop is so short that reading one more field would slow it by a tenth.
      TFSO_INDEPENDENT for (int64_t i = 0; i < run.count; ++i) {
        Box<Real> second = BoxAt(run.second, i);
        second.negligible = 0;
        body(i, Pairing(only, second, run.offset));
      }
    } else {
      TFSO_INDEPENDENT for (int64_t i = 0; i < run.count; ++i) {
        body(i, Pairing(only, BoxAt(run.second, i), run.offset));
      }
    }
  });
}

template <class Real>
__attribute__((flatten)) void Overlaps(const BoxRun<Real>& run, Real* output) {
  ForPairs(run, [=](int64_t i, const auto& pairing) { output[i] = pairing.Value(); });
}

template <int kSide, class Real>
__attribute__((flatten)) void OverlapGrads(const BoxRun<Real>& run, const Real* grad, Real* sums) {
  ForPairs(run, [=](int64_t i, const auto& pairing) {
    const PairGrad<Real> pair = pairing.Grad(grad[i]);
    const BoxGrad<Real> box = kSide == 0 ? pair.first : pair.second;
    sums[i] += box.x1;
    sums[kBoxTile + i] += box.y1;
    sums[2 * kBoxTile + i] += box.x2;
    sums[3 * kBoxTile + i] += box.y2;
    sums[4 * kBoxTile + i] += box.area;
    sums[5 * kBoxTile + i] += box.angle;
  });
}

template <class Real>
constexpr OverlapLoops<Real> kLoops = {Overlaps<Real>,
                                       {OverlapGrads<0, Real>, OverlapGrads<1, Real>}};
