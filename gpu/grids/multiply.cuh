// The two ways for a block to multiply its tiles. Each sums in RealOf<T>.
#pragma once

#ifdef TFSO_EMULATED
#include "gpu/emulator/wmma.h"
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#endif

#include "gpu/grids/tiles.cuh"

namespace tfso::gpu {

// Exact products on any GPU. A thread owns 8 x 4 sums, spread so that a warp reads whole rows.
template <class T>
class FmaProduct {
  using Real = RealOf<T>;
  static constexpr int kRows = 8;
  static constexpr int kColumns = 4;
  static constexpr int kAcross = kTile / kColumns;
  static constexpr int kDown = kTile / kRows;

 public:
  template <class Operands>
  __device__ void Add(const Operands& tiles) {
    for (int k = 0; k < kDepth<T>; ++k) {
      Real right[kColumns];
      TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) {
        right[c] = Real(tiles.right.At(Column(c), k));
      }
      TFSO_UNROLL_DEVICE for (int r = 0; r < kRows; ++r) {
        const Real left = Real(tiles.left.At(Row(r), k));
        TFSO_UNROLL_DEVICE for (int c = 0; c < kColumns; ++c) {
          sums_[r][c] = fma(left, right[c], sums_[r][c]);
        }
      }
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

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
// Tensor cores, with float32 rounded to TF32. Each of four warps owns a quarter of the result.
template <class T>
class MmaProduct {
  static_assert(std::is_same_v<RealOf<T>, float>, "Tensor cores sum in float32.");
  static constexpr bool kTf32 = std::is_same_v<T, float>;
  static constexpr int kStep = kTf32 ? 8 : 16;
  using Stored =
      std::conditional_t<kTf32, float,
                         std::conditional_t<std::is_same_v<T, Float16>, __half, __nv_bfloat16>>;
  using Element = std::conditional_t<kTf32, nvcuda::wmma::precision::tf32, Stored>;
  template <class Use, class Type, class Layout = void>
  using Fragment = nvcuda::wmma::fragment<Use, 16, 16, kStep, Type, Layout>;
  template <bool kRowMajor>
  using Major = std::conditional_t<kRowMajor, nvcuda::wmma::row_major, nvcuda::wmma::col_major>;

 public:
  __device__ MmaProduct() {
    TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) nvcuda::wmma::fill_fragment(sums_[i], 0.0f);
  }

  template <class Operands>
  __device__ void Add(const Operands& tiles) {
    Add(tiles.left, tiles.right);
  }

  __device__ void Store(float* result, int pitch) const {
    TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
      nvcuda::wmma::store_matrix_sync(result + Row(i / 2) * pitch + Column(i % 2), sums_[i], pitch,
                                      nvcuda::wmma::mem_row_major);
    }
  }

 private:
  __device__ static int Row(int i) { return threadIdx.x / 64 * 32 + 16 * i; }
  __device__ static int Column(int i) { return threadIdx.x / 32 % 2 * 32 + 16 * i; }

  template <class Part, bool kDeep>
  __device__ static void Load(Part& part, const Tile<T, kDeep>& tile, int index, int depth) {
    nvcuda::wmma::load_matrix_sync(part, reinterpret_cast<const Stored*>(&tile.At(index, depth)),
                                   Tile<T, kDeep>::kPitch);
    if constexpr (kTf32) {
      TFSO_UNROLL_DEVICE for (int i = 0; i < Part::num_elements; ++i) {
        part.x[i] = nvcuda::wmma::__float_to_tf32(part.x[i]);
      }
    }
  }

  template <bool kLeftDeep, bool kRightDeep>
  __device__ void Add(const Tile<T, kLeftDeep>& left, const Tile<T, kRightDeep>& right) {
    TFSO_UNROLL_DEVICE for (int k = 0; k < kDepth<T>; k += kStep) {
      Fragment<nvcuda::wmma::matrix_a, Element, Major<kLeftDeep>> a[2];
      Fragment<nvcuda::wmma::matrix_b, Element, Major<!kRightDeep>> b[2];
      TFSO_UNROLL_DEVICE for (int i = 0; i < 2; ++i) {
        Load(a[i], left, Row(i), k);
        Load(b[i], right, Column(i), k);
      }
      TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) {
        nvcuda::wmma::mma_sync(sums_[i], a[i / 2], b[i % 2], sums_[i]);
      }
    }
  }

  Fragment<nvcuda::wmma::accumulator, float> sums_[4];
};
#else
// Older architectures lack these instructions. This stand-in only lets their code compile, since
// UsesTensorCores never chooses it.
template <class T>
class MmaProduct : public FmaProduct<T> {};
#endif

template <class T, bool kMma>
using Product = std::conditional_t<kMma, MmaProduct<T>, FmaProduct<T>>;

// Whether to launch `kernel`, the tensor-core variant. That depends on the architecture that its
// code was built for, not on the GPU's, since a new GPU may be running code built for an older one.
template <class T, class Kernel>
bool UsesTensorCores(const Device& device, Kernel* kernel) {
  if (std::is_same_v<T, double> || (std::is_same_v<T, float> && !device.allows_tf32())) {
    return false;
  }
  cudaFuncAttributes attributes;
  Check(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.ptxVersion >= 80;
}

// Tensor cores have no float64 path here, so that type's "tensor-core" kernel is the exact one.
template <class T>
constexpr bool kHasMma = !std::is_same_v<T, double>;

}  // namespace tfso::gpu
