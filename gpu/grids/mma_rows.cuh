// Tensor-core kernels copy rows in pieces of 16 bytes, which must be aligned. Rows that cannot be
// cut like that, such as those of 3 channels, are first copied to a form that can.
#pragma once

#include "cc/core/dtype.h"
#include "gpu/instructions.cuh"
#include "gpu/launch.cuh"

namespace tfso::gpu {

constexpr int kPieceBytes = 16;
// While one stage of shared memory is multiplied, copies to the other two are under way.
constexpr int kStages = 3;
constexpr int kMmaThreads = 128;

// Makes the compiler keep a value in a register. To save one, it would otherwise work the value out
// again in every turn of a main loop, which adds about half to the loop's instructions.
template <class Value>
__device__ Value Held(Value value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_pointer_v<Value>) {
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
#endif
  return value;
}

// Values that one instruction loads or stores.
template <class T, int kCount>
struct alignas(kCount * sizeof(T) < 16 ? kCount * sizeof(T) : 16) Values {
  T at[kCount];
};

template <class T>
constexpr int kInPiece = kPieceBytes / sizeof(T);
template <class T>
using Piece16 = Values<T, kInPiece<T>>;

// A matrix [rows, groups, channels] in which each group of each row is a whole number of pieces.
template <class T>
class RowsInPieces {
 public:
  // With a null `given`, the rows are always made by CopyPiece.
  RowsInPieces(Device& device, const void* given, int64_t rows, int64_t groups, int64_t channels)
      : given_(static_cast<const T*>(given)),
        channels_(channels),
        pieces_(uint32_t(CeilDiv(channels, kInPiece<T>))),
        row_bytes_(uint32_t(groups * pieces_ * kPieceBytes)) {
    const bool is_ready = given && channels % kInPiece<T> == 0 && IsAligned(given);
    pieces_to_copy_ = is_ready ? 0 : rows * groups * pieces_;
    copy_ = is_ready ? nullptr : device.Scratch<Piece16<T>>(pieces_to_copy_);
    data_ = is_ready ? given : copy_;
  }

  // Before the rows are read, a kernel must call CopyPiece for each index below this.
  TFSO_SHARED int64_t pieces_to_copy() const { return pieces_to_copy_; }

  __device__ void CopyPiece(int64_t index) const {
    CopyPiece(index, [&](int64_t at, int64_t /*channel*/) { return given_[at]; });
  }

  // `value_at` takes an index into the whole matrix, and the channel within the group.
  template <class ValueAt>
  __device__ void CopyPiece(int64_t index, ValueAt value_at) const {
    const Division at(index, pieces_);
    Piece16<T> piece;
    TFSO_UNROLL_DEVICE for (int i = 0; i < kInPiece<T>; ++i) {
      const int64_t channel = at.remainder * kInPiece<T> + i;
      piece.at[i] =
          channel < channels_ ? value_at(at.quotient * channels_ + channel, channel) : T(0.0f);
    }
    copy_[index] = piece;
  }

  TFSO_SHARED uint32_t pieces_in_group() const { return pieces_; }
  TFSO_SHARED uint32_t row_bytes() const { return row_bytes_; }
  // Where a group's piece lies in row 0.
  __device__ const char* PieceAt(uint32_t group, uint32_t piece) const {
    return static_cast<const char*>(data_) + (group * pieces_ + piece) * kPieceBytes;
  }

 private:
  const T* given_;
  int64_t channels_;
  uint32_t pieces_, row_bytes_;
  int64_t pieces_to_copy_;
  Piece16<T>* copy_;
  const void* data_;
};

// Tensor cores would cut float32 off toward zero, which would shrink every layer's output a little.
template <class T>
__device__ void RoundForTensorCores(uint32_t (&registers)[4]) {
  if constexpr (std::is_same_v<T, float>) {
    TFSO_UNROLL_DEVICE for (int i = 0; i < 4; ++i) registers[i] = RoundToTf32(registers[i]);
  }
}

}  // namespace tfso::gpu
