// Grids as Python passes them. This is part of module.cc.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cc/core/grids/grid.h"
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

}  // namespace tfso::gpu
