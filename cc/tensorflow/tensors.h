// TensorFlow's types, shapes and attributes, as the ops see them.
#pragma once

#include <map>

#include "cc/tensorflow/status.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/framework/variant.h"

namespace tfso::ops {

using tensorflow::DataType;
using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;

inline tensorflow::TensorShape TensorFlowShape(const Shape& shape) {
  tensorflow::TensorShape result;
  ThrowIfError(tensorflow::TensorShape::BuildTensorShape(shape.sizes(), &result));
  return result;
}

inline Shape ShapeOf(const tensorflow::TensorShape& shape) {
  const auto sizes = shape.dim_sizes();
  return Shape(std::vector<int64_t>(sizes.begin(), sizes.end()));
}

template <class T>
constexpr Type OwningType(const char* name) {
  return {name, sizeof(T),
          [](void* to, const void* from) { *static_cast<T*>(to) = *static_cast<const T*>(from); }};
}

inline Type TypeOf(DataType type) {
  using namespace tensorflow;
  switch (type) {
    case DT_FLOAT:
      return TypeOf<float>();
    case DT_DOUBLE:
      return TypeOf<double>();
    case DT_HALF:
      return TypeOf<Float16>();
    case DT_STRING:
      return OwningType<tstring>("string");
    case DT_VARIANT:
      return OwningType<Variant>("variant");
    case DT_RESOURCE:
      return OwningType<ResourceHandle>("resource");
    default:
      break;
  }
  // TensorFlow spells the rest as NumPy does. A Type only points to its name.
  static const auto* const names = [] {
    auto* all = new std::map<int, std::string>;
    for (int each = DataType_MIN; each <= DataType_MAX; ++each) {
      if (DataType_IsValid(each)) (*all)[each] = DataTypeString(DataType(each));
    }
    return all;
  }();
  return {names->at(type), DataTypeSize(type)};
}

class NodeAttributes final : public Attributes {
 public:
  explicit NodeAttributes(const tensorflow::NodeDef& node) : node_(node) {}

  bool Has(const char* name) const override { return tensorflow::HasNodeAttr(node_, name); }
  bool Bool(const char* name) const override { return Get<bool>(name); }
  int64_t Int(const char* name) const override { return Get<int64_t>(name); }
  float Float(const char* name) const override { return Get<float>(name); }
  std::string String(const char* name) const override { return Get<std::string>(name); }
  std::vector<int64_t> Ints(const char* name) const override {
    return Get<std::vector<int64_t>>(name);
  }
  std::vector<std::string> Strings(const char* name) const override {
    return Get<std::vector<std::string>>(name);
  }

 private:
  template <class T>
  T Get(const char* name) const {
    T value{};
    ThrowIfError(tensorflow::GetNodeAttr(node_, name, &value));
    return value;
  }

  const tensorflow::NodeDef& node_;
};

}  // namespace tfso::ops
