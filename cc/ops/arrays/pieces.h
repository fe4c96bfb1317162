// Copying between a tensor and its pieces along one axis, for Concat, Split and Unpack.
#pragma once

#include "cc/core/arrays/concat.h"
#include "cc/ops/op.h"

namespace tfso::ops {

// Collects the pieces of `joined`, in order. Each must match it on the axes before `axis`.
class PieceList {
 public:
  PieceList(const Tensor& joined, int axis) : type_(joined.type), joined_(joined.memory) {
    TFSO_REQUIRE(type_.bytes > 0, "This op has no kernel for dtype ", type_.name, ".");
    if (joined.count() == 0) return;
    for (int a = 0; a < axis; ++a) rows_ *= joined.shape[a];
  }

  // With one row, each piece is a stretch of the joined buffer.
  bool contiguous() const { return rows_ == 1; }

  void Add(const Tensor& piece) {
    RequireType(piece, type_);
    const int64_t width = Skip(piece.count());
    if (width > 0) pieces_.push_back({static_cast<char*>(piece.memory), width, width_ - width});
  }

  // Passes over a piece that needs no copy. Returns its width.
  int64_t Skip(int64_t elements) {
    const int64_t width = elements / rows_ * type_.bytes;
    width_ += width;
    return width;
  }

  template <bool kJoin, class Device>
  void Copy(Device& device) const {
    const PiecesArgs args{static_cast<char*>(joined_), rows_, width_, pieces_.data(),
                          static_cast<int64_t>(pieces_.size())};
    if constexpr (std::is_same_v<Device, cpu::Device>) {
      if (type_.assign) return AssignObjects<kJoin>(device);
    }
    if constexpr (kJoin) {
      JoinPieces(device, args);
    } else {
      SplitPieces(device, args);
    }
  }

 private:
  template <bool kJoin>
  void AssignObjects(cpu::Device& device) const {
    if (pieces_.empty()) return;
    const int64_t size = type_.bytes;
    const int64_t per_row = width_ / size;
    device.ParallelRanges(rows_ * per_row, cpu::kRowGrain, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin / per_row; row * per_row < end; ++row) {
        for (const Piece& piece : pieces_) {
          const int64_t start = row * per_row + piece.start / size;
          for (int64_t i = Max(begin, start); i < Min(end, start + piece.width / size); ++i) {
            char* in_joined = static_cast<char*>(joined_) + i * size;
            char* in_piece = piece.data + row * piece.width + (i - start) * size;
            kJoin ? type_.assign(in_joined, in_piece) : type_.assign(in_piece, in_joined);
          }
        }
      }
    });
  }

  const Type type_;
  void* const joined_;
  int64_t rows_ = 1, width_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace tfso::ops
