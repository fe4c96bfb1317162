// The sizes of a tensor.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/errors.h"

namespace tfso::ops {

// No size is negative, and their product fits int64, so arithmetic on them cannot overflow.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::vector<int64_t>(sizes)) {}
  explicit Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {
    for (int64_t size : sizes_) {
      TFSO_REQUIRE(size >= 0, "A size must be at least 0, but a shape is ", Text(), ".");
      TFSO_REQUIRE(!__builtin_mul_overflow(count_, size, &count_), "The shape ", Text(),
                   " has 2^63 elements or more, which overflows.");
    }
  }

  int rank() const { return static_cast<int>(sizes_.size()); }
  int64_t count() const { return count_; }
  const std::vector<int64_t>& sizes() const { return sizes_; }

  // A negative `axis` counts from the end. The caller has checked the rank.
  int64_t operator[](int axis) const { return sizes_.at(axis < 0 ? axis + rank() : axis); }

  bool operator==(const Shape& other) const { return sizes_ == other.sizes_; }
  bool operator!=(const Shape& other) const { return sizes_ != other.sizes_; }

  Shape With(int axis, int64_t size) const {
    std::vector<int64_t> sizes = sizes_;
    sizes.at(axis) = size;
    return Shape(std::move(sizes));
  }

  Shape Without(int axis) const {
    std::vector<int64_t> sizes;
    for (int a = 0; a < rank(); ++a) {
      if (a != (axis < 0 ? axis + rank() : axis)) sizes.push_back(sizes_[a]);
    }
    return Shape(std::move(sizes));
  }

  Shape FollowedBy(int64_t size) const {
    std::vector<int64_t> sizes = sizes_;
    sizes.push_back(size);
    return Shape(std::move(sizes));
  }

  // Such as "[2,3]".
  std::string Text() const {
    std::string text;
    for (int64_t size : sizes_) text += Message(text.empty() ? "" : ",", size);
    return "[" + text + "]";
  }

 private:
  std::vector<int64_t> sizes_;
  int64_t count_ = 1;
};

}  // namespace tfso::ops
