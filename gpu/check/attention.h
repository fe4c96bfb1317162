// Curves, attention and its rotary encoding as Python functions. This is part of module.cc.
#pragma once

#include "cc/core/grids/attention.h"
#include "cc/core/grids/curves.h"
#include "cc/core/grids/rotary.h"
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

inline Array Order(const Array& codes) {
  CheckDevice device;
  const Array order = codes.Like();
  CurveOrder(device, codes.data<int64_t>(), codes.size(), order.data<int64_t>());
  return order;
}

// One layer's attention on given operands.
struct AttentionCase {
  Array qkv, coords, order;
  int64_t heads, patch_size;
  bool allows_tf32;

  Attention Arguments() const {
    return {
        qkv.type(), qkv.shape[0],           heads,           qkv.shape[1] / 3 / heads, patch_size,
        qkv.data(), coords.data<int64_t>(), coords.shape[1], order.data<int64_t>()};
  }

  // Returns the output and the logarithms of the sums.
  Arrays Forward() const {
    CheckDevice device(allows_tf32);
    const Arrays results{
        Array({qkv.shape[0], qkv.shape[1] / 3}, qkv.dtype),
        Array({qkv.shape[0], heads}, qkv.dtype == "float64" ? "float64" : "float32")};
    PatchAttention(device, Arguments(), results[0].data(), results[1].data());
    return results;
  }

  Array Backward(const Arrays& results, const Array& grad) const {
    CheckDevice device(allows_tf32);
    const Array to_qkv = qkv.Like();
    PatchAttentionGrad(
        device, {Arguments(), results[0].data(), results[1].data(), grad.data(), to_qkv.data()});
    return to_qkv;
  }
};

inline Array Rotate(const Array& qkv, const Array& positions, const Array& frequencies,
                    bool in_place) {
  CheckDevice device;
  const Array output = in_place ? qkv : qkv.Like();
  const int64_t axes = positions.shape[1], depth = 2 * axes * frequencies.size();
  Rotary(device,
         {qkv.type(), qkv.shape[0], qkv.shape[1] / 3 / depth, axes, frequencies.size(), qkv.data(),
          positions.data<int64_t>(), frequencies.data<double>(), output.data()});
  return output;
}

inline void DefineAttentionFunctions(pybind11::module_& m) {
  m.def("curve_codes", Codes);
  m.def("curve_order", Order);
  m.def("rotate", Rotate);
  pybind11::class_<AttentionCase>(m, "Attention")
      .def(pybind11::init<Array, Array, Array, int64_t, int64_t, bool>())
      .def("forward", &AttentionCase::Forward)
      .def("backward", &AttentionCase::Backward);
}

}  // namespace tfso::gpu
