// Sums down the columns of a matrix of terms, in an order that depends on its shape alone.
//
// A thread sums short runs of its rows in float32, or in float64 for such terms. Runs, a block's
// lanes and the bands are all added in float64.
#pragma once

#include "gpu/grids/columns.cuh"

namespace tfso::gpu {

template <class Real>
struct TwoTerms {
  Real first, second;

  template <class Other>
  __device__ void Add(const TwoTerms<Other>& other) {
    first += other.first;
    second += other.second;
  }
};

namespace column_sums {

using Sums = TwoTerms<double>;

template <int kCount>
__device__ void AddLanes(const Lanes& lanes, Sums (&sums)[kCount]) {
  lanes.Merge(sums, [](Sums sum, const Sums& other) {
    sum.Add(other);
    return sum;
  });
}

template <int kWidth, class Job>
struct BandParams {
  ColumnWalk<kWidth> walk;
  int run;
  Job job;
  Sums* band_sums;  // [bands, columns], unless there is just one band.
};

// Asking for just two blocks on a multiprocessor lets the compiler use the registers it needs.
template <int kWidth, class Job>
__global__ void __launch_bounds__(Lanes::kThreads, 2) SumBand(BandParams<kWidth, Job> params) {
  const ColumnWalk<kWidth>& walk = params.walk;
  const Job& job = params.job;
  typename Job::Column own[kWidth];
  walk.Prepare(own, [&](int64_t column) { return job.Prepare(column); });

  Sums sums[kWidth] = {};
  const int64_t turns = walk.turns();
  for (int64_t first = 0; first < turns; first += params.run) {
    TwoTerms<typename Job::Real> run[kWidth] = {};
    const int length = int(Min(params.run, turns - first));
    TFSO_OVERLAP_LOADS
    for (int i = 0; i < length; ++i) job.Add(own, walk.Row(first + i), walk.column(), run);
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) sums[k].Add(run[k]);
  }
  AddLanes(walk.lanes, sums);

  if (walk.lanes.lane() != 0 || walk.column() >= walk.columns) return;
  TFSO_UNROLL_DEVICE
  for (int k = 0; k < kWidth; ++k) {
    if (walk.bands == 1) {
      job.Finish(own[k], walk.column() + k, sums[k]);
    } else {
      params.band_sums[walk.band() * walk.columns + walk.column() + k] = sums[k];
    }
  }
}

template <class Job>
struct TotalParams {
  int64_t bands, columns;
  Lanes lanes;
  Job job;
  const Sums* band_sums;
};

template <class Job>
__global__ void __launch_bounds__(Lanes::kThreads) AddBands(TotalParams<Job> params) {
  const Lanes& lanes = params.lanes;
  const int64_t column = int64_t{blockIdx.x} * lanes.across + lanes.place();
  const bool has_work = column < params.columns && lanes.lane() < lanes.down;
  Sums total[1] = {};
  if (has_work) {
    TFSO_OVERLAP_LOADS
    for (int band = lanes.lane(); band < params.bands; band += lanes.down) {
      total[0].Add(params.band_sums[band * params.columns + column]);
    }
  }
  AddLanes(lanes, total);
  if (has_work && lanes.lane() == 0) {
    params.job.Finish(params.job.Prepare(column), column, total[0]);
  }
}

}  // namespace column_sums

// Two launches, or one for a single band. A run has at most `run` rows. `job` has:
//   Real                               The type of its terms.
//   Column                             What it needs to know about a column.
//   Prepare(column)                    Returns that.
//   Add(columns, row, column, sums)    Adds the terms of the pack that starts there to `sums`.
//   Finish(prepared, column, sums)     Takes a column's TwoTerms<double>, once.
template <int kWidth, class Job>
void SumColumns(Device& device, const ColumnWalk<kWidth>& walk, int run, const Job& job) {
  using namespace column_sums;
  Sums* band_sums = walk.bands > 1 ? device.Scratch<Sums>(walk.bands, walk.columns) : nullptr;
  Launch(device, SumBand<kWidth, Job>, walk.blocks(), Lanes::kThreads,
         BandParams<kWidth, Job>{walk, run, job, band_sums});
  if (walk.bands == 1) return;
  // Narrow tiles leave many lanes, so that no thread adds more than 16 bands.
  Lanes lanes = Lanes::Over(walk.columns, 4);
  lanes.down = int(Min(lanes.down, walk.bands));
  Launch(device, AddBands<Job>, CeilDiv(walk.columns, lanes.across), Lanes::kThreads,
         TotalParams<Job>{walk.bands, walk.columns, lanes, job, band_sums});
}

template <class RealOfTerms, class Term>
struct SumsOfTerms {
  using Real = RealOfTerms;
  struct Column {};

  Term term;
  TwoTerms<double>* results;

  __device__ Column Prepare(int64_t) const { return {}; }
  __device__ void Add(const Column (&)[1], int64_t row, int64_t column,
                      TwoTerms<Real> (&sums)[1]) const {
    sums[0].Add(term(row, column));
  }
  __device__ void Finish(Column, int64_t column, const TwoTerms<double>& sums) const {
    results[column] = sums;
  }
};

// As SumColumns, for a `term(row, column)` that returns TwoTerms<Real>. Returns [columns] sums in
// scratch memory.
template <class Real, class Term>
const TwoTerms<double>* ColumnSums(Device& device, int64_t rows, int64_t columns, int run,
                                   Term term) {
  TwoTerms<double>* sums = device.Scratch<TwoTerms<double>>(columns);
  SumColumns(device, ColumnWalk<1>::Over(rows, columns), run, SumsOfTerms<Real, Term>{term, sums});
  return sums;
}

}  // namespace tfso::gpu
