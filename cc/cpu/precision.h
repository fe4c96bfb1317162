// The inner loops compute in float32 or float64. These functions convert tensors of any feature
// type to that and back, and throw for a dtype that is not computed in `Real`.
#pragma once

#include <algorithm>
#include <cstring>

#include "cc/cpu/device.h"
#include "cc/cpu/simd/convert.h"

namespace tfso::cpu {

// `count` elements of `tensor` from `offset` on: in place, or converted into `buffer`.
template <class Real>
const Real* Read(DType dtype, const void* tensor, int64_t offset, int64_t count, Real* buffer) {
  if (dtype == DTypeOf<Real>()) return static_cast<const Real*>(tensor) + offset;
  if constexpr (std::is_same_v<Real, float>) {
    ConvertLoops::Get().widen(dtype, static_cast<const uint16_t*>(tensor) + offset, count, buffer);
  } else {
    RefuseUnknown("dtype", int(dtype));
  }
  return buffer;
}

// Where to compute elements that Write will then store: in place, or in `buffer`.
template <class Real>
Real* Destination(DType dtype, void* tensor, int64_t offset, Real* buffer) {
  return dtype == DTypeOf<Real>() ? static_cast<Real*>(tensor) + offset : buffer;
}

template <class Real>
void Write(DType dtype, const Real* values, int64_t count, void* tensor, int64_t offset) {
  if (dtype == DTypeOf<Real>()) {
    Real* place = static_cast<Real*>(tensor) + offset;
    if (place != values) std::memcpy(place, values, count * sizeof(Real));
  } else if constexpr (std::is_same_v<Real, float>) {
    ConvertLoops::Get().narrow(dtype, values, count, static_cast<uint16_t*>(tensor) + offset);
  } else {
    RefuseUnknown("dtype", int(dtype));
  }
}

// A [rows, columns] tensor with each row zero-padded to `width`. Copies only if it must.
template <class Real>
const Real* Padded(Device& device, DType dtype, const void* tensor, int64_t rows, int64_t columns,
                   int64_t width) {
  if (dtype == DTypeOf<Real>() && columns == width) return static_cast<const Real*>(tensor);
  Real* padded = device.Scratch<Real>(rows, width);
  device.ParallelRanges(rows, StreamGrain(width * sizeof(Real)), [&](int64_t begin, int64_t end) {
    if (columns == width) {
      Read(dtype, tensor, begin * width, (end - begin) * width, padded + begin * width);
      return;
    }
    for (int64_t row = begin; row < end; ++row) {
      Real* to = padded + row * width;
      const Real* from = Read(dtype, tensor, row * columns, columns, to);
      if (from != to) std::copy_n(from, columns, to);
      std::fill(to + columns, to + width, Real{0});
    }
  });
  return padded;
}

}  // namespace tfso::cpu
