// Reading and checking an op's tensors and attributes. A failed check throws.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/errors.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tfso::ops {

using tensorflow::DataType;
using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;
using tensorflow::Tensor;
using tensorflow::TensorShape;
using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

inline void ThrowIfError(absl::Status status) {
  if (!status.ok()) throw status;
}

// Runs `body`, and turns what it throws into a Status. No exception may reach TensorFlow.
template <class Body>
absl::Status StatusOf(Body&& body) {
  try {
    body();
    return absl::OkStatus();
  } catch (const absl::Status& status) {
    return status;
  } catch (const InvalidArgument& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("Out of memory.");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

inline TensorShape MakeShape(absl::Span<const int64_t> sizes) {
  TensorShape shape;
  ThrowIfError(TensorShape::BuildTensorShape(sizes, &shape));
  return shape;
}

inline std::string ShapeOf(const Tensor& tensor) { return tensor.shape().DebugString(); }

template <class T>
T* Data(const Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

[[noreturn]] inline void RefuseType(DataType type) {
  Refuse("This op has no kernel for dtype ", tensorflow::DataTypeString(type), ".");
}

inline DType FeatureType(DataType type) {
  switch (type) {
    case tensorflow::DT_HALF:
      return DType::kFloat16;
    case tensorflow::DT_BFLOAT16:
      return DType::kBFloat16;
    case tensorflow::DT_FLOAT:
      return DType::kFloat32;
    case tensorflow::DT_DOUBLE:
      return DType::kFloat64;
    default:
      RefuseType(type);
  }
}

inline DType FeatureType(const Tensor& tensor) { return FeatureType(tensor.dtype()); }

// The type that features of `type` are computed in.
inline DataType RealType(DataType type) {
  DataType real = tensorflow::DT_INVALID;
  WithReal(FeatureType(type),
           [&](auto zero) { real = tensorflow::DataTypeToEnum<decltype(zero)>::value; });
  return real;
}

// For a tensor that has one of two types: whether it has the wide one.
inline bool IsWide(const Tensor& tensor, DataType narrow, DataType wide) {
  if (tensor.dtype() != narrow && tensor.dtype() != wide) RefuseType(tensor.dtype());
  return tensor.dtype() == wide;
}

template <class T>
T Attr(OpKernelConstruction* construction, const char* name) {
  T value{};
  const absl::Status status = construction->GetAttr(name, &value);
  if (!status.ok()) construction->CtxFailure(status);
  return value;
}

// A string attribute as an enum. `named` throws for an unknown name, which fails the construction.
template <class Enum>
Enum ChoiceAttr(OpKernelConstruction* construction, const char* name,
                Enum (*named)(const std::string&)) {
  Enum value{};
  const absl::Status status =
      StatusOf([&] { value = named(Attr<std::string>(construction, name)); });
  if (!status.ok()) construction->CtxFailure(status);
  return value;
}

// An optional input is a list of at most one tensor.
inline const Tensor* Optional(OpKernelContext* context, const char* name) {
  tensorflow::OpInputList list;
  ThrowIfError(context->input_list(name, &list));
  TFSO_REQUIRE(list.size() <= 1, "`", name, "` must be one tensor or none, but is ", list.size(),
               ".");
  return list.size() ? &list[0] : nullptr;
}

template <class T>
T Scalar(const Tensor& tensor, const char* name) {
  TFSO_REQUIRE(tensor.dims() == 0, "`", name, "` must be a scalar, but has shape ", ShapeOf(tensor),
               ".");
  return *Data<T>(tensor);
}

inline void RequireRank(const Tensor& tensor, const char* name, int rank, const char* form) {
  TFSO_REQUIRE(tensor.dims() == rank, "`", name, "` must have shape ", form, ", but has ",
               ShapeOf(tensor), ".");
}

inline void RequireShape(const Tensor& tensor, const char* name, const TensorShape& shape,
                         const char* reason) {
  TFSO_REQUIRE(tensor.shape() == shape, "`", name, "` must have shape ", shape.DebugString(),
               " to match ", reason, ", but has ", ShapeOf(tensor), ".");
}

// One size of an input, for a shape function. If the input has no such axis the size is unknown,
// and it is left to the kernel to refuse that input.
inline DimensionHandle SizeOfInput(InferenceContext* c, int input, int axis) {
  const int rank = c->Rank(c->input(input));
  return axis >= -rank && axis < rank ? c->Dim(c->input(input), axis) : c->UnknownDim();
}

}  // namespace tfso::ops
