// Layer norm and GELU as Python functions. This is part of module.cc.
#pragma once

#include "cc/core/grids/gelu.h"
#include "cc/core/grids/layer_norm.h"
#include "gpu/check/grid.h"

namespace tfso::gpu {

// Returns the output, which replaces `x`, and the gradients to `x`, the scale and the offset.
inline Arrays NormalizeRows(const Array& x, const Array& scale, const Array& offset, double epsilon,
                            const Array& grad) {
  CheckDevice device;
  const RowNormalization norm{x.type(), x.shape[0], x.shape[1], x.data(), scale.data(), epsilon};
  const Arrays results{x, x.Like(), scale.Like(), scale.Like()};
  LayerNormGrad(device,
                {norm, grad.data(), results[1].data(), results[2].data(), results[3].data()});
  LayerNorm(device, norm, offset.data(), x.data());
  return results;
}

// Returns the output, and the gradient, which replaces `grad`.
inline Arrays ApplyGelu(const Array& x, const Array& grad) {
  CheckDevice device;
  const Array output = x.Like();
  Gelu(device, {x.type(), x.size(), x.data(), nullptr, output.data()});
  Gelu(device, {x.type(), x.size(), x.data(), grad.data(), grad.data()});
  return {output, grad};
}

inline void DefineRowFunctions(pybind11::module_& m) {
  m.def("layer_norm", NormalizeRows);
  m.def("gelu", ApplyGelu);
}

}  // namespace tfso::gpu
