// Curves and attention as Python functions. This is part of module.cc.
#pragma once

#include "cc/core/grids/attention.h"
#include "cc/core/grids/curves.h"
#include "gpu/check/grid.h"

namespace tfso::gpu {

inline Array Codes(const Grid& grid, const std::string& curve) {
  CheckDevice device;
  const Sites sites = SitesOf(grid);
  const Array codes({sites.count}, "int64");
  const int depth = BitWidth(FindCoordRange(device, sites).highest);
  CurveCodes(device, {sites, CurveNamed(curve), depth, codes.data<int64_t>()});
  return codes;
}

// Returns the output, and the gradient to `qkv`.
inline Arrays Attend(const Array& qkv, const Array& coords, const Array& codes, const Array& grad,
                     int64_t heads, int64_t patch_size) {
  CheckDevice device;
  const Attention attention{
      qkv.type(), qkv.shape[0],           heads,           grad.shape[1] / heads, patch_size,
      qkv.data(), coords.data<int64_t>(), coords.shape[1], codes.data<int64_t>()};
  const Array log_sums({qkv.shape[0], heads}, qkv.dtype == "float64" ? "float64" : "float32");
  const Arrays results{grad.Like(), qkv.Like()};
  PatchAttention(device, attention, results[0].data(), log_sums.data());
  PatchAttentionGrad(
      device, {attention, results[0].data(), log_sums.data(), grad.data(), results[1].data()});
  return results;
}

inline void DefineAttentionFunctions(pybind11::module_& m) {
  m.def("curve_codes", Codes);
  m.def("attend", Attend);
}

}  // namespace tfso::gpu
