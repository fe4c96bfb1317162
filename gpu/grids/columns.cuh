// Walking down the columns of a matrix, in packs of 16 bytes where it allows that.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "cc/core/dtype.h"
#include "gpu/lanes.cuh"

namespace tfso::gpu {

// Neighbouring values of one row, which one instruction moves: 16 bytes, or a single value.
template <class T, int kWidth>
struct ColumnPack {
  using Word = std::conditional_t<kWidth == 1, T, uint4>;

  T values[kWidth];

  __device__ static ColumnPack Load(const void* matrix, int64_t index) {
    const Word word = *reinterpret_cast<const Word*>(static_cast<const T*>(matrix) + index);
    return BitCast<ColumnPack>(word);
  }
  __device__ void Store(void* matrix, int64_t index) const {
    *reinterpret_cast<Word*>(static_cast<T*>(matrix) + index) = BitCast<Word>(*this);
  }
  __device__ RealOf<T> operator[](int k) const { return RealOf<T>(values[k]); }
};

// Which thread takes what. A block has one tile of columns and one band of rows, and a thread has
// one pack of kWidth columns. Rows are dealt out in turn to the lanes of all bands.
template <int kWidth>
struct ColumnWalk {
  // Enough to repay what a block does once, and few enough that a small matrix gets many blocks.
  static constexpr int64_t kRowsOfThread = 8;
  // About as many as the largest GPUs run at once. Beyond that, each thread takes more rows.
  static constexpr int64_t kMostBlocks = 1024;

  int64_t rows, columns;
  Lanes lanes;
  int64_t bands;

  static ColumnWalk Over(int64_t rows, int64_t columns) {
    Lanes lanes = Lanes::Over(columns / kWidth, 32);
    lanes.down = int(Clamp(rows, 1, lanes.down));
    ColumnWalk walk{rows, columns, lanes, 0};
    const int64_t most_bands = kMostBlocks / Max(1, walk.tiles());
    walk.bands = Clamp(CeilDiv(rows, lanes.down * kRowsOfThread), 1, most_bands);
    return walk;
  }

  TFSO_SHARED int tile_columns() const { return lanes.across * kWidth; }
  int64_t tiles() const { return CeilDiv(columns, tile_columns()); }
  int64_t blocks() const { return tiles() * bands; }

  __device__ int64_t band() const { return blockIdx.x % unsigned(bands); }
  __device__ int64_t tile_start() const {
    return int64_t{blockIdx.x / unsigned(bands)} * tile_columns();
  }
  __device__ int64_t column() const { return tile_start() + lanes.place() * kWidth; }

  // The rows of this thread, of which there may be none.
  __device__ int64_t Row(int64_t turn) const {
    return (turn * bands + band()) * lanes.down + lanes.lane();
  }
  __device__ int64_t turns() const {
    if (lanes.lane() >= lanes.down || column() >= columns || Row(0) >= rows) return 0;
    return Division(rows - 1 - Row(0), bands * lanes.down).quotient + 1;
  }

  // Fills `own` with `prepare(column)` for this thread's columns. The block calls that once for
  // each column, as it may take float64 arithmetic. Every thread of the block must call this.
  template <class Column, class PrepareOne>
  __device__ void Prepare(Column (&own)[kWidth], PrepareOne prepare) const {
    __shared__ Column prepared[Lanes::kThreads];
    const int t = threadIdx.x;
    if (t < tile_columns()) {
      prepared[t] = tile_start() + t < columns ? prepare(tile_start() + t) : Column{};
    }
    __syncthreads();
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kWidth; ++k) own[k] = prepared[lanes.place() * kWidth + k];
  }
};

// Calls `body` with the walk for these matrices of T. Their alignment decides how many columns a
// thread takes, but not which rows, so it does not change the bits of a sum.
template <class T, class Body>
void WithColumnWalk(int64_t rows, int64_t columns, std::initializer_list<const void*> matrices,
                    Body body) {
  constexpr int kWidth = sizeof(uint4) / sizeof(T);
  if (columns % kWidth != 0) return body(ColumnWalk<1>::Over(rows, columns));
  const auto packed = ColumnWalk<kWidth>::Over(rows, columns);
  for (const void* matrix : matrices) {
    if (reinterpret_cast<uintptr_t>(matrix) % sizeof(uint4) != 0) {
      return body(ColumnWalk<1>{rows, columns, packed.lanes, packed.bands});
    }
  }
  body(packed);
}

template <int kWidth, class Job>
struct ColumnVisit {
  ColumnWalk<kWidth> walk;
  Job job;
};

template <int kWidth, class Job>
__global__ void __launch_bounds__(Lanes::kThreads) VisitBand(ColumnVisit<kWidth, Job> visit) {
  const ColumnWalk<kWidth>& walk = visit.walk;
  typename Job::Column own[kWidth];
  walk.Prepare(own, [&](int64_t column) { return visit.job.Prepare(column, walk.band() == 0); });
  const int64_t turns = walk.turns();
  for (int64_t turn = 0; turn < turns; ++turn) {
    visit.job.Visit(own, walk.Row(turn) * walk.columns + walk.column());
  }
}

// One launch, even for no rows. `job` has:
//   Column                       What it needs to know about a column.
//   Prepare(column, is_first)    Returns that. For each column, one call has `is_first`.
//   Visit(columns, index)        Handles the pack that starts at `index` of the flat matrix.
template <int kWidth, class Job>
void VisitColumns(Device& device, const ColumnWalk<kWidth>& walk, const Job& job) {
  Launch(device, VisitBand<kWidth, Job>, walk.blocks(), Lanes::kThreads,
         ColumnVisit<kWidth, Job>{walk, job});
}

}  // namespace tfso::gpu
