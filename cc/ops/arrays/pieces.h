// Copying between a tensor and its pieces along one axis, for Concat, Split and Unpack.
#pragma once

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "cc/core/arrays/concat.h"
#include "cc/ops/arrays/piece_shapes.h"
#include "cc/ops/kernel.h"
#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/framework/variant.h"

namespace tfso::ops {

// Like tf.concat, this also takes a vector of one value.
inline int ReadAxis(const Tensor& axis, int rank) {
  TFSO_REQUIRE(axis.dims() <= 1 && axis.NumElements() == 1,
               "`axis` must be a scalar, but has shape ", ShapeOf(axis), ".");
  const bool is_int64 = IsWide(axis, tensorflow::DT_INT32, tensorflow::DT_INT64);
  return CheckedAxis(is_int64 ? *Data<int64_t>(axis) : *Data<int32_t>(axis), rank);
}

// Collects the pieces of `joined`, in order. Each must match it on the axes before `axis`.
class PieceList {
 public:
  PieceList(const Tensor& joined, int axis)
      : joined_(joined), element_bytes_(ElementBytes(joined.dtype())) {
    if (joined.NumElements() == 0) return;
    for (int a = 0; a < axis; ++a) rows_ *= joined.dim_size(a);
  }

  // With one row, each piece is a stretch of the joined buffer.
  bool contiguous() const { return rows_ == 1; }

  void Add(const Tensor& piece) {
    const int64_t width = Skip(piece.NumElements());
    if (width > 0) pieces_.push_back({Data<char>(piece), width, width_ - width});
  }

  // Passes over a piece that needs no copy. Returns its width.
  int64_t Skip(int64_t elements) {
    const int64_t width = elements / rows_ * element_bytes_;
    width_ += width;
    return width;
  }

  template <bool kJoin, class Device>
  void Copy(Device& device) const {
    const PiecesArgs args{Data<char>(joined_), rows_, width_, pieces_.data(),
                          static_cast<int64_t>(pieces_.size())};
    if constexpr (std::is_same_v<Device, CpuDevice>) {
      const DataType type = joined_.dtype();
      if (type == tensorflow::DT_STRING) {
        return CopyObjects<kJoin, tensorflow::tstring>(device, args);
      }
      if (type == tensorflow::DT_VARIANT) {
        return CopyObjects<kJoin, tensorflow::Variant>(device, args);
      }
      if (type == tensorflow::DT_RESOURCE) {
        return CopyObjects<kJoin, tensorflow::ResourceHandle>(device, args);
      }
    }
    if constexpr (kJoin) {
      JoinPieces(device, args);
    } else {
      SplitPieces(device, args);
    }
  }

 private:
  static int64_t ElementBytes(DataType type) {
    if (type == tensorflow::DT_STRING) return sizeof(tensorflow::tstring);
    if (type == tensorflow::DT_VARIANT) return sizeof(tensorflow::Variant);
    if (type == tensorflow::DT_RESOURCE) return sizeof(tensorflow::ResourceHandle);
    // TensorFlow gives size 0 to any other type that is not plain bytes.
    if (tensorflow::DataTypeSize(type) == 0) RefuseType(type);
    return tensorflow::DataTypeSize(type);
  }

  // Strings, variants and resource handles own memory, so they are assigned one by one.
  template <bool kJoin, class T>
  static void CopyObjects(cpu::Device& device, const PiecesArgs& args) {
    if (args.count == 0) return;
    const int64_t per_row = args.width / sizeof(T);
    device.ParallelRanges(args.rows * per_row, cpu::kRowGrain, [&](int64_t begin, int64_t end) {
      T* joined = reinterpret_cast<T*>(args.joined);
      for (int64_t row = begin / per_row; row * per_row < end; ++row) {
        for (const Piece& piece : absl::MakeSpan(args.pieces, args.count)) {
          const int64_t start = row * per_row + piece.start / sizeof(T);
          const int64_t width = piece.width / sizeof(T);
          T* own = reinterpret_cast<T*>(piece.data) + row * width;
          for (int64_t i = Max(begin, start); i < Min(end, start + width); ++i) {
            if constexpr (kJoin) {
              joined[i] = own[i - start];
            } else {
              own[i - start] = joined[i];
            }
          }
        }
      }
    });
  }

  const Tensor& joined_;
  const int64_t element_bytes_;
  int64_t rows_ = 1, width_ = 0;
  absl::InlinedVector<Piece, 8> pieces_;
};

// Fills the outputs with consecutive pieces of input 0. `shape_of(i)` is output i's shape. A piece
// that is one stretch of the input shares its buffer, but only if it starts on an aligned address,
// since TensorFlow's own kernels abort on one that does not.
template <class Device, class ShapeOfPiece>
void SplitInput(OpKernelContext* context, Device& device, int axis, ShapeOfPiece&& shape_of) {
  const Tensor& value = context->input(0);
  PieceList pieces(value, axis);
  Tensor flat, shared;
  const bool may_share = pieces.contiguous() && flat.CopyFrom(value, {value.NumElements()});
  int64_t start = 0;
  for (int i = 0; i < context->num_outputs(); ++i) {
    const TensorShape& shape = shape_of(i);
    const int64_t end = start + shape.num_elements();
    if (may_share && end > start && shared.CopyFrom(flat.Slice(start, end), shape) &&
        shared.IsAligned()) {
      context->set_output(i, shared);
      pieces.Skip(end - start);
    } else {
      pieces.Add(device.Output(i, shape));
    }
    start = end;
  }
  pieces.Copy<false>(device);
}

// The types that the GPU's kernels are registered for.
inline std::vector<DataType> DeviceTypes() {
  using namespace tensorflow;
  return {DT_HALF,  DT_BFLOAT16, DT_FLOAT, DT_DOUBLE, DT_COMPLEX64, DT_COMPLEX128, DT_INT8,
          DT_INT16, DT_INT64,    DT_UINT8, DT_UINT16, DT_UINT32,    DT_UINT64,     DT_BOOL};
}

}  // namespace tfso::ops

// TensorFlow keeps int32 tensors in host memory even on a GPU, so the CPU's kernel serves those.
// `input` names the argument that holds the data.
#define TFSO_REGISTER_PIECES_KERNEL(name, Op, input, traits)                 \
  TFSO_REGISTER_KERNEL(name, Op, traits.TypeConstraint("T", DeviceTypes())); \
  TFSO_REGISTER_ON_GPU(name, Op<CpuDevice>,                                  \
                       traits.TypeConstraint<int32_t>("T").HostMemory(input).HostMemory("output"))
