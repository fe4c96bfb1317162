// Two launches, with a sort between them if the table needs one. The first looks at chunks of rows:
// it gives each row a sort key, and counts each tap's pairs. The second writes tiles and lists.
#include "gpu/grids/tiled_table.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "gpu/sort.h"
#include "gpu/warp.cuh"

namespace tfso::gpu {
namespace {

constexpr int kChunkRows = 2048;
constexpr int kSurveyThreads = 512;
constexpr int kKeyBits = 32;
// So few taps make so few patterns that sorting each chunk alone groups them well enough. That
// saves the six launches of a sort of all rows.
constexpr int kFewTaps = 8;

struct Plan {
  Table table;
  TiledTableOf<uint32_t> tiled;
  int64_t chunks;
  uint8_t bit_of_tap[kKeyBits];  // Unused with more taps than that. Neighbours then share a bit.
  uint32_t* chunk_pairs;         // [taps, chunks]
  // A key and a number for each row, to be sorted. Null if each chunk is sorted alone.
  uint32_t *keys, *row_numbers;
  uint32_t* sorted_rows;
};

// The taps that fewest rows have, those far from the window's centre, get the highest bits.
void ChooseKeyBits(const Geometry* window, Plan& plan) {
  const int taps = int(Min(plan.table.taps, kKeyBits));
  std::vector<int64_t> distances(taps, 0);
  for (int tap = 0; window && tap < taps; ++tap) {
    int64_t rest = tap;
    for (int a = window->ndim - 1; a >= 0; --a) {
      const int64_t size = window->axes[a].size;
      distances[tap] += std::abs(2 * (rest % size) - (size - 1));
      rest /= size;
    }
  }
  std::vector<int> ranked(taps);
  std::iota(ranked.begin(), ranked.end(), 0);
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](int a, int b) { return distances[a] > distances[b]; });
  for (int rank = 0; rank < taps; ++rank) plan.bit_of_tap[ranked[rank]] = uint8_t(taps - 1 - rank);
}

// A pattern's place in the Gray code, counted from the end. Neighbours in that code differ in one
// tap. Rows with the rare taps come first: they have the most taps, and a GPU finishes sooner if
// its longest blocks start first.
__device__ uint32_t KeyOf(uint32_t pattern) {
  TFSO_UNROLL_DEVICE for (int shift = 1; shift < kKeyBits; shift *= 2) pattern ^= pattern >> shift;
  return ~pattern;
}

// A bitonic sort. `count` is a power of two. Every thread of the block must call it.
__device__ void SortInBlock(uint64_t* items, int count) {
  for (int run = 2; run <= count; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      __syncthreads();
      for (int i = threadIdx.x; i < count / 2; i += kSurveyThreads) {
        const int low = 2 * i - (i & (gap - 1));
        const uint64_t first = items[low];
        const uint64_t second = items[low + gap];
        const bool should_rise = (low & run) == 0;
        if ((first < second) == should_rise) continue;
        items[low] = second;
        items[low + gap] = first;
      }
    }
  }
  __syncthreads();
}

// A bit for each of the kTapsInMask taps from `first_tap` on that the row has.
__device__ uint32_t TapsOf(const Table& table, int64_t row, int64_t first_tap) {
  const int count = row < table.outputs ? int(Min(kTapsInMask, table.taps - first_tap)) : 0;
  uint32_t mask = 0;
  for (int t = 0; t < count; ++t) {
    mask |= uint32_t{table.entries[(first_tap + t) * table.outputs + row] < table.inputs} << t;
  }
  return mask;
}

// A block for each chunk.
__global__ void __launch_bounds__(kSurveyThreads) SurveyRows(Plan plan) {
  __shared__ uint64_t items[kChunkRows];  // A pattern of taps at first, and then a key and a row.
  __shared__ uint32_t pairs[kTapsInMask];
  const Table& table = plan.table;
  const int64_t first_row = int64_t{blockIdx.x} * kChunkRows;
  const int rows = int(Min(kChunkRows, table.outputs - first_row));
  const int lane = threadIdx.x % kLanes;
  int padded_rows = kLanes;
  while (padded_rows < rows) padded_rows *= 2;
  for (int r = threadIdx.x; r < padded_rows; r += kSurveyThreads) items[r] = 0;

  for (int first_tap = 0; first_tap < table.taps; first_tap += kTapsInMask) {
    const int taps = int(Min(kTapsInMask, table.taps - first_tap));
    if (threadIdx.x < kTapsInMask) pairs[threadIdx.x] = 0;
    __syncthreads();
    for (int r = threadIdx.x; r - lane < rows; r += kSurveyThreads) {
      const uint32_t mask = TapsOf(table, first_row + r, first_tap);
      uint32_t pattern = 0;
      uint32_t pairs_of_lanes_tap = 0;
      for (int t = 0; t < taps; ++t) {
        const uint32_t has_tap = mask >> t & 1;
        const int bit = table.taps <= kKeyBits ? plan.bit_of_tap[t]
                                               : (first_tap + t) * kKeyBits / int(table.taps);
        pattern |= has_tap << bit;
        const int in_warp = __popc(__ballot_sync(kAllLanes, has_tap));
        if (lane == t) pairs_of_lanes_tap = in_warp;
      }
      items[r] |= pattern;
      atomicAdd(pairs + lane, pairs_of_lanes_tap);
    }
    __syncthreads();
    if (int(threadIdx.x) < taps) {
      plan.chunk_pairs[(first_tap + threadIdx.x) * plan.chunks + blockIdx.x] = pairs[threadIdx.x];
    }
  }

  if (plan.keys) {
    for (int r = threadIdx.x; r < rows; r += kSurveyThreads) {
      plan.keys[first_row + r] = KeyOf(uint32_t(items[r]));
      plan.row_numbers[first_row + r] = uint32_t(first_row + r);
    }
    return;
  }
  for (int r = threadIdx.x; r < padded_rows; r += kSurveyThreads) {
    items[r] = r < rows ? uint64_t{KeyOf(uint32_t(items[r]))} << 32 | (first_row + r) : UINT64_MAX;
  }
  SortInBlock(items, padded_rows);
  for (int r = threadIdx.x; r < rows; r += kSurveyThreads) {
    plan.sorted_rows[first_row + r] = uint32_t(items[r]);
  }
}

// A thread for each row of the tile.
__device__ void WriteTile(const Plan& plan, int64_t tile) {
  const Table& table = plan.table;
  const int64_t place = tile * kTileRows + threadIdx.x;
  const uint32_t row = place < table.outputs ? plan.sorted_rows[place] : kAbsent;
  plan.tiled.Rows(tile)[threadIdx.x] = row;
  uint32_t* entries = plan.tiled.Entries(tile) + EntryPlace(threadIdx.x);
  for (int m = 0; m < plan.tiled.masks_in_strip(); ++m) {
    uint32_t mask = 0;
    const int end = int(Min((m + 1) * kTapsInMask, plan.tiled.padded_taps()));
    for (int first = m * kTapsInMask; first < end; first += kMostTapsInStep) {
      uint32_t inputs[kMostTapsInStep];  // All are asked for before the first is needed.
      TFSO_UNROLL_DEVICE for (int t = 0; t < kMostTapsInStep; ++t) {
        const bool exists = row != kAbsent && first + t < table.taps;
        inputs[t] = exists ? table.entries[(first + t) * table.outputs + row] : kAbsent;
      }
      TFSO_UNROLL_DEVICE for (int t = 0; t < kMostTapsInStep; ++t) {
        entries[(first + t) * kTileRows] = inputs[t];
        mask |= uint32_t{inputs[t] < table.inputs} << (first + t) % kTapsInMask;
      }
    }
    for (int distance = 1; distance < kStripRows; distance *= 2) {
      mask |= __shfl_xor_sync(kAllLanes, mask, distance);
    }
    if (threadIdx.x % kStripRows == 0) {
      plan.tiled.Masks(tile)[m * kStrips + threadIdx.x / kStripRows] = mask;
    }
  }
}

// One warp lists the rows of a chunk that have a tap, after those of the earlier chunks.
__device__ void ListPairs(const Plan& plan, int64_t tap, int64_t chunk) {
  constexpr int kAtOnce = 8;
  const Table& table = plan.table;
  const int lane = threadIdx.x % kLanes;
  uint32_t listed = 0;
  for (int64_t c = lane; c < chunk; c += kLanes) listed += plan.chunk_pairs[tap * plan.chunks + c];
  listed = WarpTotal(listed);

  const uint32_t* entries = table.entries + tap * table.outputs;
  uint32_t* list = plan.tiled.PairedRows(tap);
  const int64_t end = Min(table.outputs, (chunk + 1) * kChunkRows);
  for (int64_t first = chunk * kChunkRows; first < end; first += kAtOnce * kLanes) {
    uint32_t inputs[kAtOnce];
    TFSO_UNROLL_DEVICE for (int i = 0; i < kAtOnce; ++i) {
      const int64_t row = first + i * kLanes + lane;
      inputs[i] = row < end ? entries[row] : kAbsent;
    }
    TFSO_UNROLL_DEVICE for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kLanes >= end) break;
      const bool has_tap = inputs[i] < table.inputs;
      const uint32_t lanes = __ballot_sync(kAllLanes, has_tap);
      const uint32_t place = listed + __popc(lanes & ((1u << lane) - 1));
      if (has_tap) list[place] = uint32_t(first + i * kLanes + lane);
      listed += __popc(lanes);
    }
  }
  if (chunk == plan.chunks - 1 && lane == 0) plan.tiled.PairCounts()[tap] = listed;
}

// A block for each tile, and after those a warp for each tap of each chunk.
__global__ void __launch_bounds__(kTileRows) WriteTilesAndLists(Plan plan) {
  const int64_t tiles = plan.tiled.tiles();
  if (blockIdx.x < tiles) {
    WriteTile(plan, blockIdx.x);
    return;
  }
  const Division warp(((blockIdx.x - tiles) * kTileRows + threadIdx.x) / kLanes, plan.chunks);
  if (warp.quotient < plan.table.taps) ListPairs(plan, warp.quotient, warp.remainder);
}

}  // namespace

void TileTable(Device& device, const Table& table, const Geometry* window, uint32_t* order) {
  const int64_t rows = table.outputs;
  Plan plan{};
  plan.table = table;
  plan.tiled = {order, table.taps, rows};
  plan.chunks = CeilDiv(rows, kChunkRows);
  ChooseKeyBits(window, plan);
  plan.chunk_pairs = device.Scratch<uint32_t>(table.taps, plan.chunks);
  plan.sorted_rows = device.Scratch<uint32_t>(rows);
  const bool sorts_all_rows = plan.chunks > 1 && table.taps > kFewTaps;
  if (sorts_all_rows) {
    plan.keys = device.Scratch<uint32_t>(rows);
    plan.row_numbers = device.Scratch<uint32_t>(rows);
  }
  Launch(device, SurveyRows, plan.chunks, kSurveyThreads, plan);
  if (sorts_all_rows) {
    Sort(device, plan.keys, plan.row_numbers, rows, Min(table.taps, kKeyBits), plan.sorted_rows);
  }
  const int64_t listing_blocks = CeilDiv(table.taps * plan.chunks * kLanes, kTileRows);
  Launch(device, WriteTilesAndLists, plan.tiled.tiles() + listing_blocks, kTileRows, plan);
}

TiledTable TiledFormOf(Device& device, const Table& table, const uint32_t* order) {
  const TiledTable given{order, table.taps, table.outputs};
  if (order && IsAligned(order)) return given;
  uint32_t* made = device.Scratch<uint32_t>(given.size());
  TileTable(device, table, nullptr, made);
  return {made, table.taps, table.outputs};
}

}  // namespace tfso::gpu
