// The attributes of an ONNX node. A bool is an int, and a list of strings is one string with spaces
// between its words, since version 17 of the API cannot read such a list.
#pragma once

#include <iterator>
#include <sstream>

#include "cc/onnxruntime/status.h"

namespace tfso::ort {

class NodeAttributes final : public ops::Attributes {
 public:
  NodeAttributes(const Api& api, const OrtKernelInfo* node) : api_(api), node_(node) {}

  bool Has(const char* name) const override {
    int64_t integer;
    float real;
    size_t size;
    return IsOk(api_, api_.KernelInfoGetAttribute_int64(node_, name, &integer)) ||
           IsOk(api_, api_.KernelInfoGetAttribute_float(node_, name, &real)) ||
           IsOk(api_, api_.KernelInfoGetAttribute_string(node_, name, nullptr, &size)) ||
           IsOk(api_, api_.KernelInfoGetAttributeArray_int64(node_, name, nullptr, &size));
  }

  bool Bool(const char* name) const override { return ZeroOrOne(name); }

  int64_t Int(const char* name) const override {
    int64_t value;
    Require(api_.KernelInfoGetAttribute_int64(node_, name, &value), name, "an int");
    return value;
  }

  float Float(const char* name) const override {
    float value;
    Require(api_.KernelInfoGetAttribute_float(node_, name, &value), name, "a float");
    return value;
  }

  std::string String(const char* name) const override {
    size_t size = 0;  // With the zero at its end.
    Require(api_.KernelInfoGetAttribute_string(node_, name, nullptr, &size), name, "a string");
    std::string value(size, '\0');
    Require(api_.KernelInfoGetAttribute_string(node_, name, value.data(), &size), name, "a string");
    return value.substr(0, size - 1);
  }

  std::vector<int64_t> Ints(const char* name) const override {
    size_t size = 0;
    Require(api_.KernelInfoGetAttributeArray_int64(node_, name, nullptr, &size), name,
            "a list of ints");
    std::vector<int64_t> values(size);
    Require(api_.KernelInfoGetAttributeArray_int64(node_, name, values.data(), &size), name,
            "a list of ints");
    return values;
  }

  std::vector<std::string> Strings(const char* name) const override {
    std::istringstream words(String(name));
    return {std::istream_iterator<std::string>(words), {}};
  }

 private:
  void Require(OrtStatus* status, const char* name, const char* type) const {
    TFSO_REQUIRE(IsOk(api_, status), "The node must have the attribute `", name, "`, as ", type,
                 ".");
  }

  const Api api_;
  const OrtKernelInfo* const node_;
};

}  // namespace tfso::ort
