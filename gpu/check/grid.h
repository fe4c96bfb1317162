// Grids, tables and kernels as Python passes them. This is part of module.cc.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cc/core/grids/grid.h"
#include "cc/core/grids/sparse_conv.h"
#include "gpu/check/array.h"

namespace tfso::gpu {

using Arrays = std::vector<Array>;
using Grid = std::pair<Array, Sizes>;  // Coords and shape.

inline GridShape ShapeOf(const Sizes& sizes) {
  GridShape shape{static_cast<int>(sizes.size() - 1), sizes[0], {}};
  std::copy(sizes.begin() + 1, sizes.end(), shape.extent);
  return shape;
}

inline Sites SitesOf(const Grid& grid) {
  return {grid.first.data<int64_t>(), grid.first.shape[0], ShapeOf(grid.second)};
}

inline Table TableOf(const Array& table, int64_t inputs) {
  return {table.data<uint32_t>(), table.shape[0], table.shape[1], inputs};
}

// `kernel` is [taps, channels, channels].
inline KernelLayout LayoutOf(const Array& kernel, int64_t groups, bool transposed) {
  const KernelLayout plain{kernel.shape[0],          groups, kernel.shape[1],
                           kernel.shape[2] / groups, false,  false};
  return transposed ? plain.Adjoint() : plain;
}

}  // namespace tfso::gpu
