#include "gpu/grids/column_sums.cuh"

namespace tfso::gpu {

const TwoTerms<double>* FoldRows(Device& device, const TwoTerms<double>* sums, int64_t rows,
                                 int64_t columns) {
  constexpr int64_t kFold = 64;
  for (; rows > 1; rows = CeilDiv(rows, kFold)) {
    TwoTerms<double>* folded = device.Scratch<TwoTerms<double>>(CeilDiv(rows, kFold), columns);
    ForEach(device, CeilDiv(rows, kFold) * columns, [=] __device__(int64_t i) {
      const Division at(i, columns);
      TwoTerms<double> total{0, 0};
      for (int64_t row = at.quotient * kFold; row < Min(rows, (at.quotient + 1) * kFold); ++row) {
        total.first += sums[row * columns + at.remainder].first;
        total.second += sums[row * columns + at.remainder].second;
      }
      folded[i] = total;
    });
    sums = folded;
  }
  return sums;
}

}  // namespace tfso::gpu
