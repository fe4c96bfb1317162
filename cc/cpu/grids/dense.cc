#include <array>

#include "cc/core/grids/dense.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/select.h"

namespace tfso::cpu {
namespace {

// Cells are first tested in groups of about this size.
constexpr int64_t kGroupBytes = 256;
// How far ahead to prefetch. The hardware's own prefetcher stops at the end of each page.
constexpr int64_t kBytesAhead = 8 << 10;

// A quick test that rules out most groups of cells, which are all zeros. The OR of the values' bits
// is at least as large as each of them, so if that is not above the threshold, none is.
template <class T>
bool MayExceed(const Threshold<T>& threshold, const T* values, int64_t count) {
  using Bits = typename Threshold<T>::Bits;
  typedef Bits Vector __attribute__((vector_size(16)));
  constexpr int kLanes = sizeof(Vector) / sizeof(T);
  constexpr int kStep = 4 * kLanes;
  if (count < kStep) return true;
  const auto load = [](const T* from) {
    Vector bits;
    std::memcpy(&bits, from, sizeof(bits));
    return bits;
  };
  const auto step = [&](const T* at) {
    __builtin_prefetch(at + kBytesAhead / sizeof(T), 0, 2);
    return (load(at) | load(at + kLanes)) | (load(at + 2 * kLanes) | load(at + 3 * kLanes));
  };
  Vector bound = {};
  for (int64_t i = 0; i < count - kStep; i += kStep) bound |= step(values + i);
  bound |= step(values + count - kStep);  // It may overlap the step before it.
  const auto above =
      BitCast<std::array<uint64_t, 2>>((bound & threshold.kMagnitude) > threshold.level);
  return (above[0] | above[1]) != 0;
}

template <class T>
void MarkCells(Device& device, const FromDenseArgs& args, uint8_t* keep) {
  const Threshold<T> threshold(args.threshold);
  const T* const values = static_cast<const T*>(args.values);
  const int64_t channels = args.channels;
  const int64_t group = CeilDiv(kGroupBytes, channels * sizeof(T));
  device.ParallelRanges(
      args.cells, StreamGrain(channels * sizeof(T)), [=](int64_t begin, int64_t end) {
        std::fill(keep + begin, keep + end, 0);
        int64_t coord[1 + kMaxDims];
        for (int64_t first = begin; first < end; first += group) {
          const int64_t last = Min(end, first + group);
          if (!MayExceed(threshold, values + first * channels, (last - first) * channels)) continue;
          for (int64_t cell = first; cell < last; ++cell) {
            keep[cell] = threshold.IsExceeded(values + cell * channels, channels) &&
                         args.Locate(cell, coord);
          }
        }
      });
}

}  // namespace

void FindCells(Device& device, const Sites& sites, int64_t* cells) {
  device.ParallelRanges(sites.count, 4 * kRowGrain, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (!sites.shape.Holds(sites.Row(row))) RefuseOutsideDense(sites.Row(row), sites.shape);
      cells[row] = CellOf(sites.Row(row), sites.shape);
    }
  });
}

KeptSites FromDense(Device& device, const FromDenseArgs& args, const AllocateKept& allocate) {
  uint8_t* keep = device.Scratch<uint8_t>(args.cells);
  WithType(args.dtype, [&](auto zero) { MarkCells<decltype(zero)>(device, args, keep); });
  return SelectSites(device, args.cells, keep, args.dense.ndim, allocate,
                     [&](int64_t cell, int64_t* coord) { args.Locate(cell, coord); });
}

}  // namespace tfso::cpu
