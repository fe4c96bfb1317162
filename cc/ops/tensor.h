// An op's view of a tensor, whichever host owns it. A failed check throws InvalidArgument.
//
// An op reaches a tensor's values only through `TensorOf` and `Floats`, which check its type. So no
// op can forget to, although only TensorFlow checks types before an op runs.
#pragma once

#include <string_view>
#include <type_traits>

#include "cc/core/dtype.h"
#include "cc/ops/shape.h"

namespace tfso::ops {

// The type of a tensor's elements.
struct Type {
  std::string_view name;  // As NumPy spells it.
  int bytes;
  // Null for plain bytes. Elements that own memory, such as strings, are copied with this.
  void (*assign)(void* to, const void* from) = nullptr;

  bool operator==(const Type& other) const { return name == other.name; }
  bool operator!=(const Type& other) const { return name != other.name; }
};

template <class T>
constexpr Type TypeOf() {
  if constexpr (std::is_same_v<T, bool>) return {"bool", 1};
  if constexpr (std::is_same_v<T, int8_t>) return {"int8", 1};
  if constexpr (std::is_same_v<T, int32_t>) return {"int32", 4};
  if constexpr (std::is_same_v<T, uint32_t>) return {"uint32", 4};
  if constexpr (std::is_same_v<T, int64_t>) return {"int64", 8};
  if constexpr (std::is_same_v<T, Float16>) return {"float16", 2};
  if constexpr (std::is_same_v<T, BFloat16>) return {"bfloat16", 2};
  if constexpr (std::is_same_v<T, float>) return {"float32", 4};
  if constexpr (std::is_same_v<T, double>) return {"float64", 8};
}

inline Type TypeOf(DType dtype) {
  Type type{};
  WithType(dtype, [&](auto zero) { type = TypeOf<decltype(zero)>(); });
  return type;
}

// The type that features of `dtype` are computed in.
inline DType RealDType(DType dtype) { return dtype == DType::kFloat64 ? dtype : DType::kFloat32; }

// It is valid until the op returns. On a GPU, `memory` may be the device's.
struct Tensor {
  const char* name;  // Of the input, for messages.
  Type type;
  Shape shape;
  void* memory;

  int rank() const { return shape.rank(); }
  int64_t count() const { return shape.count(); }
};

inline void RequireType(const Tensor& tensor, const Type& type) {
  TFSO_REQUIRE(tensor.type == type, "`", tensor.name, "` must be ", type.name, ", but is ",
               tensor.type.name, ".");
}

// For a tensor that has one of two types: whether it has the wide one.
template <class Narrow, class Wide>
bool IsWide(const Tensor& tensor) {
  TFSO_REQUIRE(tensor.type == TypeOf<Narrow>() || tensor.type == TypeOf<Wide>(), "`", tensor.name,
               "` must be ", TypeOf<Narrow>().name, " or ", TypeOf<Wide>().name, ", but is ",
               tensor.type.name, ".");
  return tensor.type == TypeOf<Wide>();
}

template <class T>
struct TensorOf : Tensor {
  explicit TensorOf(Tensor tensor) : Tensor(std::move(tensor)) { RequireType(*this, TypeOf<T>()); }

  T* data() const { return static_cast<T*>(memory); }
};

// A tensor of any of the four types of features.
struct Floats : Tensor {
  explicit Floats(Tensor tensor) : Tensor(std::move(tensor)), dtype(FindDType()) {}
  Floats(Tensor tensor, DType required) : Tensor(std::move(tensor)), dtype(required) {
    RequireType(*this, TypeOf(required));
  }

  void* data() const { return memory; }

  DType dtype;

 private:
  DType FindDType() const {
    for (DType each : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16}) {
      if (type == TypeOf(each)) return each;
    }
    Refuse("`", name, "` must be float16, bfloat16, float32 or float64, but is ", type.name, ".");
  }
};

// In these two, `name` is what the user knows the tensor as. That may differ from the input's name.
inline void RequireRank(const Tensor& tensor, const char* name, int rank, const char* form) {
  TFSO_REQUIRE(tensor.rank() == rank, "`", name, "` must have shape ", form, ", but has ",
               tensor.shape.Text(), ".");
}

inline void RequireShape(const Tensor& tensor, const char* name, const Shape& shape,
                         const char* reason) {
  TFSO_REQUIRE(tensor.shape == shape, "`", name, "` must have shape ", shape.Text(), " to match ",
               reason, ", but has ", tensor.shape.Text(), ".");
}

template <class T>
T Scalar(const TensorOf<T>& tensor) {
  TFSO_REQUIRE(tensor.rank() == 0, "`", tensor.name, "` must be a scalar, but has shape ",
               tensor.shape.Text(), ".");
  return *tensor.data();
}

}  // namespace tfso::ops
