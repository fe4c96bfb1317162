// Sums down the columns of a matrix of terms, in an order that depends on its shape alone.
#pragma once

#include "gpu/launch.cuh"

namespace tfso::gpu {

template <class Real>
struct TwoTerms {
  Real first, second;
};

// Adds up rows of partial sums, a few at a time, until one is left.
const TwoTerms<double>* FoldRows(Device& device, const TwoTerms<double>* sums, int64_t rows,
                                 int64_t columns);

// `term(row, column)` returns TwoTerms<Real>. A thread sums `run` rows in Real, and those sums are
// added in float64. Returns [columns] sums in scratch memory.
template <class Real, class Term>
const TwoTerms<double>* ColumnSums(Device& device, int64_t rows, int64_t columns, int64_t run,
                                   Term term) {
  const int64_t runs = CeilDiv(rows, run);
  TwoTerms<double>* partial = device.Scratch<TwoTerms<double>>(runs, columns);
  ForEach(device, runs * columns, [=] __device__(int64_t i) {
    const Division at(i, columns);
    Real first = 0, second = 0;
    for (int64_t row = at.quotient * run; row < Min(rows, (at.quotient + 1) * run); ++row) {
      const TwoTerms<Real> terms = term(row, at.remainder);
      first += terms.first;
      second += terms.second;
    }
    partial[i] = {first, second};
  });
  return FoldRows(device, partial, runs, columns);
}

}  // namespace tfso::gpu
