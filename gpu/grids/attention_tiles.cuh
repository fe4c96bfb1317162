// The parts of attention on tensor cores, in the design of FlashAttention-2 (Dao, 2023).
//
// A block owns a tile of places of one head, and each of its warps keeps one or two strips of 16 of
// them in registers. The places that they meet stream past through shared memory, in steps of 64.
// A warp multiplies a step in chunks of 16, and no score ever leaves its registers.
//
// A tile lies within one patch. So neither the bits of a result nor a NaN depend on other patches.
#pragma once

#include "gpu/grids/attention_kernels.h"
#include "gpu/grids/attention_operands.cuh"
#include "gpu/tensor_cores.cuh"
#include "gpu/warp.cuh"

namespace tfso::gpu {

constexpr int kStepPlaces = 64;
constexpr int kChunkPlaces = 16;
constexpr int kChunks = kStepPlaces / kChunkPlaces;

template <class T>
using MmaOperands = AttentionOperands<T, true>;

// For heads that are padded to kDepth channels. A second strip halves the loads from shared memory,
// and doubles the registers.
template <class T, int kDepth, int kWarpStrips>
struct HeadTiles {
  static constexpr int kStrips = kWarpStrips;
  static constexpr int kTilePlaces = kMmaThreads / kLanes * kStrips * 16;
  static constexpr int kPieces = kDepth / kInPiece<T>;
  // One instruction multiplies a slice of two pieces.
  static constexpr int kSlices = kPieces / 2;
  // The bytes from row to row in shared memory. With an odd number of pieces, the rows that a warp
  // reads together lie in different banks.
  static constexpr int kPitch = (kPieces + 1) * kPieceBytes;
  // A stage holds a step's rows of two parts, and then perhaps its QueryTerms.
  static constexpr int kPartBytes = kStepPlaces * kPitch;
  static constexpr int kStageBytes = 2 * kPartBytes + kStepPlaces * kPieceBytes;
  static constexpr int kSharedBytes = 2 * kStageBytes;

  // A warp's own rows, as the left factors of its products.
  using OwnRows = uint32_t[kStrips][kSlices][4];
  // These two have a block of 16 x 8 sums for each strip and each 8 columns. Of a block, a thread
  // has values 0 and 1 in the row OwnPlace(strip, 0), and 2 and 3 in OwnPlace(strip, 1). They are
  // in the columns ColumnOf(block, value).
  using ChunkScores = float[kStrips][2][4];       // The columns are a chunk's places.
  using RowSums = float[kStrips][kDepth / 8][4];  // The columns are channels.

  // See ForEachTile.
  TFSO_SHARED static int64_t WindowOf(const Attention& attention) {
    return Min(kTilePlaces, attention.patch_size);
  }
  static int64_t BlocksFor(const Attention& attention) {
    return attention.heads * CeilDiv(attention.sites, WindowOf(attention));
  }

  __device__ static int Lane() { return threadIdx.x % kLanes; }
  __device__ static int ColumnOf(int block, int value) {
    return block * 8 + Lane() % 4 * 2 + value % 2;
  }

  const MmaOperands<T>& in;
  int64_t head;
  Places tile;

  // Cuts each `run_of(place, sample)` into tiles, and calls `body(tiles, sample)` for this block's.
  //
  // Only the device knows where samples begin, so the host cannot list the tiles. A block instead
  // takes those that start in its window of places. Unless samples are short, that is about one.
  template <class RunOf, class Body>
  __device__ static void ForEachTile(const MmaOperands<T>& in, RunOf run_of, Body body) {
    const int64_t window = WindowOf(in.attention);
    const Division block(blockIdx.x, Division(in.attention.sites + window - 1, window).quotient);
    int64_t place = block.remainder * window;
    const int64_t end = Min(in.attention.sites, place + window);
    TFSO_NO_UNROLL_DEVICE while (place < end) {
      const Places sample = in.samples[place];
      const Places run = run_of(place, sample);
      const int64_t begin = place - (place - run.begin) % kTilePlaces;
      const Places tile{begin, Min(run.end, begin + kTilePlaces)};
      if (begin == place) body(HeadTiles{in, block.quotient, tile}, sample);
      place = tile.end;
    }
  }

  __device__ int64_t FirstOfWarp() const {
    return tile.begin + threadIdx.x / kLanes * kStrips * 16;
  }
  // It may lie past the tile's end.
  __device__ int64_t OwnPlace(int strip, int half) const {
    return FirstOfWarp() + strip * 16 + half * 8 + Lane() / 4;
  }

  // Rows past the tile's end are zeros.
  __device__ void LoadOwn(OwnRows& rows, Part part) const {
    TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
      TFSO_UNROLL_DEVICE for (int half = 0; half < 2; ++half) {
        const int64_t place = OwnPlace(s, half);
        const uint32_t* words = reinterpret_cast<const uint32_t*>(in.Row(part, head, place));
        TFSO_UNROLL_DEVICE for (int piece = 0; piece < kPieces; ++piece) {
          rows[s][piece / 2][piece % 2 * 2 + half] =
              place < tile.end ? __ldg(words + piece * 4 + Lane() % 4) : 0;
        }
      }
    }
  }

  // Streams two parts of the `others`, and calls `body(stage, left)` for each step, in the warps
  // that own any place. `stage` is the step's address in shared memory. Of its rows, those from
  // `left` on are zeros. The next step is copied meanwhile.
  template <bool kWithTerms, class Body>
  __device__ void Stream(Places others, Part first_part, Part second_part, Body body) const {
    const uint4* from[] = {
        reinterpret_cast<const uint4*>(in.Row(first_part, head, others.begin)) + threadIdx.x,
        reinterpret_cast<const uint4*>(in.Row(second_part, head, others.begin)) + threadIdx.x};
    const QueryTerms<float>* terms = kWithTerms ? in.Terms(head, others.begin) : nullptr;
    const auto copy_step = [&](uint32_t stage, int left) {
      TFSO_UNROLL_DEVICE for (int part = 0; part < 2; ++part) {
        TFSO_UNROLL_DEVICE for (int done = 0; done < kStepPlaces * kPieces; done += kMmaThreads) {
          // Where rows divide the threads, the turns differ by constants, which take no registers.
          const uint32_t piece = done + threadIdx.x;
          const uint32_t row =
              kMmaThreads % kPieces == 0 ? done / kPieces + threadIdx.x / kPieces : piece / kPieces;
          CopyAsync(stage + part * kPartBytes + (piece + row) * kPieceBytes, from[part] + done,
                    int(row) < left);
        }
        from[part] += kStepPlaces * kPieces;
      }
      if constexpr (kWithTerms) {
        if (threadIdx.x < kStepPlaces) {
          CopyAsync(stage + 2 * kPartBytes + threadIdx.x * kPieceBytes, terms + threadIdx.x,
                    int(threadIdx.x) < left);
        }
        terms += kStepPlaces;
      }
      CommitCopies();
    };

    // A value that comes from a shuffle is known to be the same in all lanes, so a branch on it is
    // cheap.
    const bool has_places = __shfl_sync(kAllLanes, int(FirstOfWarp() < tile.end), 0);
    uint32_t stage = SharedAddress(SharedMemory()), next_stage = stage + kStageBytes;
    __syncthreads();  // No warp still reads the last tile's stages.
    copy_step(stage, int(others.count()));
    TFSO_NO_UNROLL_DEVICE for (int left = int(others.count()); left > 0; left -= kStepPlaces) {
      WaitForCopies<0>();
      __syncthreads();  // This stage is whole, and no warp still reads the other.
      if (left > kStepPlaces) copy_step(next_stage, left - kStepPlaces);
      if (has_places) body(stage, left);
      const uint32_t used = stage;
      stage = next_stage;
      next_stage = used;
    }
  }

  // The address of a chunk of the first or second part of a stage.
  __device__ static uint32_t ChunkAt(uint32_t stage, int part, int chunk) {
    return stage + part * kPartBytes + chunk * kChunkPlaces * kPitch;
  }

  __device__ static QueryTerms<float> TermsAt(uint32_t stage, int place) {
    const uint32_t address = stage + 2 * kPartBytes + place * kPieceBytes;
    return {BitCast<float>(LoadShared(address)),
            BitCast<float>(LoadShared(address + sizeof(float)))};
  }

  // Adds each own row's product with each row of a chunk.
  __device__ static void AddProducts(ChunkScores& scores, const OwnRows& own, uint32_t chunk) {
    const int row = Lane() / 16 * 8 + Lane() % 8, piece = Lane() / 8 % 2;
    TFSO_UNROLL_DEVICE for (int slice = 0; slice < kSlices; ++slice) {
      uint32_t rows[4];
      LoadMatrices<false>(rows, chunk + row * kPitch + (2 * slice + piece) * kPieceBytes);
      TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
        MultiplyAdd<T>(scores[s][0], own[s][slice], rows[0], rows[1]);
        MultiplyAdd<T>(scores[s][1], own[s][slice], rows[2], rows[3]);
      }
    }
  }

  // Adds to each own row the rows of a chunk, times its `weights` for them.
  __device__ static void AddWeightedRows(RowSums& sums, const ChunkScores& weights,
                                         uint32_t chunk) {
    if constexpr (std::is_same_v<T, float>) {
      AddWeightedWords(sums, weights, chunk);
    } else {
      AddWeightedHalves(sums, weights, chunk);
    }
  }

  // Replaces the scores of the places from `left` on, which are padding.
  __device__ static void MaskPadding(ChunkScores& scores, int chunk, int left, float filler) {
    TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
      TFSO_UNROLL_DEVICE for (int i = 0; i < 8; ++i) {
        if (ColumnOf(2 * chunk + i / 4, i) >= left) scores[s][i / 4][i % 4] = filler;
      }
    }
  }

  // Stores one of this thread's rows, if it is in the tile. `tensor` is [sites, parts, channels].
  __device__ void StoreRow(const RowSums& sums, int strip, int half, float factor, T* tensor,
                           int parts, int part) const {
    const int64_t place = OwnPlace(strip, half);
    if (place >= tile.end) return;
    T* to = tensor + in.HeadIndex(head, place, parts, part) * in.attention.depth;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kDepth / 4; ++i) {
      const int channel = ColumnOf(i / 2, i);
      if (channel < in.attention.depth)
        to[channel] = T(sums[strip][i / 2][2 * half + i % 2] * factor);
    }
  }

  // Two blocks of sums lie in the lanes just as one left factor must.
  __device__ static void AddWeightedHalves(RowSums& sums, const ChunkScores& weights,
                                           uint32_t chunk) {
    uint32_t factors[kStrips][4];
    TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
      TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
        const float* pair = &weights[s][i / 2][i % 2 * 2];
        factors[s][i] = RoundedPair<T>(pair[0], pair[1]);
      }
    }
    const int row = Lane() % 16, piece = Lane() / 16;
    TFSO_UNROLL_DEVICE for (int n = 0; n < kPieces; n += 2) {
      uint32_t columns[4];
      LoadMatrices<true>(columns, chunk + row * kPitch + (n + piece) * kPieceBytes);
      TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
        MultiplyAdd<T>(sums[s][n], factors[s], columns[0], columns[1]);
        MultiplyAdd<T>(sums[s][n + 1], factors[s], columns[2], columns[3]);
      }
    }
  }

  // A left factor of TF32 wants the columns t and t + 4 from the lane that has the sums 2t and
  // 2t + 1. The order of a sum's terms is free, so the chunk's rows are read in the sums' order.
  __device__ static void AddWeightedWords(RowSums& sums, const ChunkScores& weights,
                                          uint32_t chunk) {
    TFSO_UNROLL_DEVICE for (int block = 0; block < 2; ++block) {
      uint32_t factors[kStrips][4];
      TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
        TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
          factors[s][i] = RoundToTf32(BitCast<uint32_t>(weights[s][block][i % 2 * 2 + i / 2]));
        }
      }
      const uint32_t first = chunk + ColumnOf(block, 0) * kPitch + Lane() / 4 * sizeof(float);
      TFSO_UNROLL_DEVICE for (int n = 0; n < kDepth / 8; ++n) {
        const uint32_t upper = LoadShared(first + n * 8 * sizeof(float));
        const uint32_t lower = LoadShared(first + n * 8 * sizeof(float) + kPitch);
        TFSO_UNROLL_DEVICE for (int s = 0; s < kStrips; ++s) {
          MultiplyAdd<T>(sums[s][n], factors[s], upper, lower);
        }
      }
    }
  }
};

// Calls `body` with a value of the type, and the first of the compiled depths that holds a head.
// A slice of a half type has 16 channels, so only TF32 has the depth 24.
template <class Body>
void WithHeadTiles(const Attention& attention, Body body) {
  WithMmaType(attention.dtype, [&](auto zero) {
    if (attention.depth <= 16) return body(zero, std::integral_constant<int, 16>{});
    if constexpr (std::is_same_v<decltype(zero), float>) {
      if (attention.depth <= 24) return body(zero, std::integral_constant<int, 24>{});
    }
    if (attention.depth <= 32) return body(zero, std::integral_constant<int, 32>{});
    body(zero, std::integral_constant<int, kMostMmaDepth>{});
  });
}

}  // namespace tfso::gpu
