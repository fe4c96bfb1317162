#include "gpu/grids/column_sums.cuh"

namespace tfso::gpu {

const TwoTerms<double>* FoldRows(Device& device, const TwoTerms<double>* sums, int64_t rows,
                                 int64_t columns) {
  constexpr int64_t kFold = 64;
  for (; rows > 1; rows = CeilDiv(rows, kFold)) {
    TwoTerms<double>* folded = device.Scratch<TwoTerms<double>>(CeilDiv(rows, kFold), columns);
    ForEach(device, CeilDiv(rows, kFold) * columns, [=] __device__(int64_t i) {
      const Split at(i, columns);
      TwoTerms<double> total{0, 0};
      for (int64_t row = at.high * kFold; row < Min(rows, (at.high + 1) * kFold); ++row) {
        total.first += sums[row * columns + at.low].first,
            total.second += sums[row * columns + at.low].second;
      }
      folded[i] = total;
    });
    sums = folded;
  }
  return sums;
}

}  // namespace tfso::gpu
