// What an op needs of the runtime that calls it. cc/tensorflow and cc/onnxruntime each provide it.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "cc/ops/tensor.h"

namespace tfso::ops {

// As std::bad_alloc, with a message for the user.
struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The settings of one node of a graph. A getter throws for one that is missing or of another type.
class Attributes {
 public:
  virtual ~Attributes() = default;

  virtual bool Has(const char* name) const = 0;
  virtual bool Bool(const char* name) const = 0;
  virtual int64_t Int(const char* name) const = 0;
  virtual float Float(const char* name) const = 0;
  virtual std::string String(const char* name) const = 0;
  virtual std::vector<int64_t> Ints(const char* name) const = 0;
  virtual std::vector<std::string> Strings(const char* name) const = 0;

  int64_t IntAtLeast(const char* name, int64_t least) const {
    const int64_t value = Int(name);
    TFSO_REQUIRE(value >= least, "`", name, "` must be at least ", least, ", but is ", value, ".");
    return value;
  }

  int ZeroOrOne(const char* name) const {
    const int64_t value = Int(name);
    TFSO_REQUIRE(value == 0 || value == 1, "`", name, "` must be 0 or 1, but is ", value, ".");
    return static_cast<int>(value);
  }
};

// One run of a node: its inputs by name, and its outputs by number.
class Call {
 public:
  virtual ~Call() = default;

  // The tensors of an input, which may be a list.
  virtual std::vector<Tensor> List(const char* name) const = 0;
  virtual int OutputCount() const = 0;

  // A new output, of the type that the graph declares. It may take over the memory of the input
  // `reusable`, if nothing else needs that.
  virtual Tensor NewOutput(int index, const Shape& shape, const char* reusable) = 0;

  // Makes an input's tensor an output too. A host that cannot share memory copies it.
  virtual void PassOn(int index, const char* input, int position = 0) = 0;

  // Makes an output of an input's elements from `start` on, without a copy, or returns false.
  virtual bool ShareElements(int index, const Shape& shape, const char* input, int64_t start) = 0;

  // An optional input is a list of at most one tensor.
  std::optional<Tensor> Optional(const char* name) const {
    std::vector<Tensor> list = List(name);
    TFSO_REQUIRE(list.size() <= 1, "`", name, "` must be one tensor or none, but is ", list.size(),
                 ".");
    if (list.empty()) return std::nullopt;
    return std::move(list[0]);
  }

  Tensor Input(const char* name) const {
    std::optional<Tensor> tensor = Optional(name);
    TFSO_REQUIRE(tensor, "The input `", name, "` is missing.");
    return std::move(*tensor);
  }

  // For an input that lists at least one tensor, and as many as any other such input.
  std::vector<Tensor> List(const char* name, size_t count) const {
    std::vector<Tensor> list = List(name);
    TFSO_REQUIRE(count > 0 && list.size() == count, "`", name, "` must have ", count ? count : 1,
                 " tensors, but has ", list.size(), ".");
    return list;
  }

  template <class T>
  TensorOf<T> Input(const char* name) const {
    return TensorOf<T>(Input(name));
  }
  Floats FloatInput(const char* name) const { return Floats(Input(name)); }
  Floats FloatInput(const char* name, DType dtype) const { return Floats(Input(name), dtype); }

  template <class T>
  std::optional<TensorOf<T>> Optional(const char* name) const {
    std::optional<Tensor> tensor = Optional(name);
    if (!tensor) return std::nullopt;
    return TensorOf<T>(std::move(*tensor));
  }

  // The values of an optional input that must have this shape, or null.
  const void* OptionalFloats(const char* name, DType dtype, const Shape& shape,
                             const char* reason) const {
    std::optional<Tensor> tensor = Optional(name);
    if (!tensor) return nullptr;
    RequireShape(*tensor, name, shape, reason);
    return Floats(std::move(*tensor), dtype).data();
  }

  Tensor Output(int index, const Type& type, const Shape& shape, const char* reusable = nullptr) {
    Tensor output = NewOutput(index, shape, reusable);
    TFSO_REQUIRE(output.type == type, "Output ", index, " must be ", type.name,
                 " for these inputs, but is declared as ", output.type.name, ".");
    return output;
  }

  template <class T>
  T* Output(int index, const Shape& shape) {
    return static_cast<T*>(Output(index, TypeOf<T>(), shape).memory);
  }

  void* FloatOutput(int index, DType dtype, const Shape& shape, const char* reusable = nullptr) {
    return Output(index, TypeOf(dtype), shape, reusable).memory;
  }
};

}  // namespace tfso::ops
