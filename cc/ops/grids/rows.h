// What the ops that move or merge rows share.
#pragma once

#include "cc/core/grids/rows.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {

// Fills output 0 with rows of `values`, whose last axis is its channels.
template <class Device>
void GatherOutput(Call& call, Device& device, const Floats& values, const int64_t* rows,
                  int64_t row_step, const Shape& shape) {
  void* output = call.FloatOutput(0, values.dtype, shape);
  if (shape.count() == 0) return;
  const int64_t channels = values.shape[-1];
  GatherRows(device, {values.dtype, values.count() / channels, shape.count() / channels, channels,
                      values.data(), rows, row_step, output});
}

// Outputs 1 and 2 are the `coords` and the `rows` that were kept.
inline AllocateKept KeptOutputs(Call& call, int ndim) {
  return [&call, ndim](int64_t count) {
    RequireSiteCount(count);
    return KeptSites{count, CoordsOutput(call, 1, ndim)(count), call.Output<int64_t>(2, {count})};
  };
}

}  // namespace tfso::ops
