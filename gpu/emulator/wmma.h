// The matrix instructions. Their fragments' layout is hidden on a GPU, so any will do: here a lane
// owns half a row of the result, and loads for itself all the operands that those sums need.
#pragma once

#include <cstdlib>
#include <type_traits>

#include "cc/core/dtype.h"
#include "gpu/emulator/cuda.h"

using __half = tfso::Float16;
using __nv_bfloat16 = tfso::BFloat16;

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major };

constexpr int kOwned = 8;
inline unsigned OwnRow() { return threadIdx.x % 32 / 2; }
inline unsigned OwnColumn() { return threadIdx.x % 2 * kOwned; }

// A GPU silently gives wrong results for a matrix or a pitch that is not aligned like this.
template <class T>
void RequireAligned(const T* matrix, unsigned pitch) {
  if (reinterpret_cast<uintptr_t>(matrix) % 32 != 0 || pitch * sizeof(T) % 16 != 0) std::abort();
}

template <class Use, int kRows, int kColumns, int kDepth, class T, class Layout = void>
struct fragment {
  static_assert(kRows == 16 && kColumns == 16);
  static constexpr int num_elements = std::is_same_v<Use, matrix_a>   ? kDepth
                                      : std::is_same_v<Use, matrix_b> ? kDepth * kOwned
                                                                      : kOwned;
  float x[num_elements];
};

template <int kDepth>
using Sums = fragment<accumulator, 16, 16, kDepth, float>;

template <int kDepth>
void fill_fragment(Sums<kDepth>& sums, float value) {
  std::fill_n(sums.x, kOwned, value);
}

template <class Use, int kDepth, class T, class Layout, class Stored>
void load_matrix_sync(fragment<Use, 16, 16, kDepth, T, Layout>& part, const Stored* matrix,
                      unsigned pitch) {
  RequireAligned(matrix, pitch);
  for (int i = 0; i < part.num_elements; ++i) {
    constexpr bool kLeft = std::is_same_v<Use, matrix_a>;
    const unsigned row = kLeft ? OwnRow() : i / kOwned;
    const unsigned column = kLeft ? i : OwnColumn() + i % kOwned;
    part.x[i] = float(
        matrix[std::is_same_v<Layout, row_major> ? row * pitch + column : column * pitch + row]);
  }
}

template <int kDepth, class Left, class Right>
void mma_sync(Sums<kDepth>& result, const Left& a, const Right& b, const Sums<kDepth>& start) {
  Sums<kDepth> sums = start;
  for (int k = 0; k < kDepth; ++k) {
    for (int c = 0; c < kOwned; ++c) sums.x[c] += a.x[k] * b.x[k * kOwned + c];
  }
  result = sums;
}

template <int kDepth>
void store_matrix_sync(float* matrix, const Sums<kDepth>& sums, unsigned pitch, layout_t) {
  RequireAligned(matrix, pitch);
  std::copy_n(sums.x, kOwned, matrix + OwnRow() * pitch + OwnColumn());
}

// Keeps 10 bits of the fraction, rounding halves away from zero.
inline float __float_to_tf32(float value) {
  return isfinite(value)
             ? tfso::BitCast<float>((tfso::BitCast<uint32_t>(value) + 0x1000) & ~0x1fffu)
             : value;
}

}  // namespace nvcuda::wmma
