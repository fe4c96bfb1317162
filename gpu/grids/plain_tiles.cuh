// A block's matrix product without tensor cores: its tiles, their loading and their multiplying.
//
// A block of kTileThreads computes a kTile x kTile result, kDepth<T> of the inner axis at a step.
// While it multiplies one pair of tiles, it holds the next pair in registers, and then stores those
// in the other buffer. So a step needs only one barrier.
#pragma once

#include "cc/core/dtype.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

constexpr int kTile = 64;
constexpr int kTileThreads = 128;
// For __launch_bounds__. Without it, the compiler spills registers to fit one more block on a
// multiprocessor.
constexpr int kLeastResidentBlocks = 2;

// With two buffers, this keeps a block within the 48 KB that any GPU gives without being asked.
template <class T>
constexpr int kDepth = sizeof(T) == 8 ? 16 : 32;

// One operand, of kTile by kDepth<T> values. With kDeep it is stored as [kTile, kDepth<T>], and
// otherwise transposed.
template <class T, bool kDeep>
struct alignas(16) Tile {
  static constexpr int kRows = kDeep ? kTile : kDepth<T>;
  static constexpr int kColumns = kDeep ? kDepth<T> : kTile;
  static constexpr int kVector = 16 / sizeof(T);
  static constexpr int kPitch = kColumns + kVector;  // The padding spreads a column over the banks.

  T data[kRows * kPitch];

  __device__ const T& At(int index, int depth) const {
    return kDeep ? data[index * kPitch + depth] : data[depth * kPitch + index];
  }
};

// One thread's share of a tile, on its way from global to shared memory.
template <class T, bool kDeep>
class TileLoader {
  using Target = Tile<T, kDeep>;
  static constexpr int kAcross = Target::kColumns / Target::kVector;
  static constexpr int kVectors = Target::kRows * kAcross / kTileThreads;
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;

 public:
  // `row_at(r)` points to the tile's row r, or is null for zeros. Rows end after `columns`.
  template <class RowAt>
  __device__ void Load(int64_t columns, RowAt row_at) {
    TFSO_UNROLL_DEVICE for (int v = 0; v < kVectors; ++v) {
      const int slot = v * kTileThreads + threadIdx.x;
      const int column = slot % kAcross * Target::kVector;
      const T* row = column < columns ? row_at(slot / kAcross) : nullptr;
      held_[v] = row ? Read(row + column, columns - column) : uint4{0, 0, 0, 0};
    }
  }

  __device__ void Store(Target& tile) const {
    TFSO_UNROLL_DEVICE for (int v = 0; v < kVectors; ++v) {
      const int slot = v * kTileThreads + threadIdx.x;
      *reinterpret_cast<uint4*>(tile.data + slot / kAcross * Target::kPitch +
                                slot % kAcross * Target::kVector) = held_[v];
    }
  }

 private:
  // One 16-byte load where the channels allow it.
  __device__ static uint4 Read(const T* from, int64_t available) {
    if (available >= Target::kVector && reinterpret_cast<uintptr_t>(from) % 16 == 0) {
      return *reinterpret_cast<const uint4*>(from);
    }
    constexpr int kPerWord = 4 / sizeof(Bits);
    uint32_t words[4] = {};
    TFSO_UNROLL_DEVICE for (int i = 0; i < 4 * kPerWord; ++i) {
      if (int64_t(i * sizeof(Bits) / sizeof(T)) < available) {
        words[i / kPerWord] |= uint32_t{reinterpret_cast<const Bits*>(from)[i]}
                               << 16 * (i % kPerWord);
      }
    }
    return {words[0], words[1], words[2], words[3]};
  }

  uint4 held_[kVectors];
};

// A block's shared memory. The result takes the operands' place once they are used up.
template <class T, bool kLeftDeep, bool kRightDeep>
union TileMemory {
  static constexpr int kResultPitch = kTile + 4;

  struct Operands {
    Tile<T, kLeftDeep> left;
    Tile<T, kRightDeep> right;
  } buffers[2];
  RealOf<T> result[kTile * kResultPitch];
};

// A thread owns 8 x 4 sums, spread so that a warp reads whole rows. Each step is summed by itself
// and then added, which keeps a long float32 sum from drifting.
template <class T>
class TileProduct {
  using Real = RealOf<T>;
  static constexpr int kRows = 8;
  static constexpr int kColumns = 4;
  static constexpr int kAcross = kTile / kColumns;
  static constexpr int kDown = kTile / kRows;

 public:
  // Only the first `depth` of the step's inner axis hold anything but zeros.
  template <class Operands>
  __device__ void Add(const Operands& tiles, int depth) {
    Real step[kRows][kColumns] = {};
    for (int k = 0; k < depth; ++k) {
      Real right[kColumns];
      TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) {
        right[c] = Real(tiles.right.At(Column(c), k));
      }
      TFSO_UNROLL_DEVICE for (int r = 0; r < kRows; ++r) {
        const Real left = Real(tiles.left.At(Row(r), k));
        TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) {
          step[r][c] = fma(left, right[c], step[r][c]);
        }
      }
    }
    TFSO_UNROLL_DEVICE for (int r = 0; r < kRows; ++r) {
      TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) sums_[r][c] += step[r][c];
    }
  }

  __device__ void Store(Real* result, int pitch) const {
    TFSO_UNROLL_DEVICE for (int r = 0; r < kRows; ++r) {
      TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) {
        result[Row(r) * pitch + Column(c)] = sums_[r][c];
      }
    }
  }

 private:
  __device__ static int Row(int r) { return r * kDown + threadIdx.x / kAcross; }
  __device__ static int Column(int c) { return c * kAcross + threadIdx.x % kAcross; }

  Real sums_[kRows][kColumns] = {};
};

}  // namespace tfso::gpu
