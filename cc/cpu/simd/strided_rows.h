#pragma once

#include <cstdint>

namespace tfso::cpu {

// A matrix whose row r starts at data + r * stride.
template <class T>
struct Rows {
  T* data;
  int64_t stride;
};

}  // namespace tfso::cpu
