// What the ops that move or merge rows share.
#pragma once

#include "cc/core/grids/rows.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {

// Fills output 0 with rows of `values`, whose last axis is its channels.
template <class Device>
void GatherOutput(Device& device, const Tensor& values, const int64_t* rows, int64_t row_step,
                  const TensorShape& shape) {
  const Tensor& output = device.Output(0, shape);
  if (output.NumElements() == 0) return;
  const int64_t channels = values.dim_size(values.dims() - 1);
  GatherRows(device,
             {FeatureType(values), values.NumElements() / channels, output.NumElements() / channels,
              channels, values.data(), rows, row_step, output.data()});
}

// Outputs 1 and 2 are the `coords` and the `rows` that were kept.
template <class Device>
AllocateKept KeptOutputs(Device& device, int ndim) {
  return [&device, ndim](int64_t count) {
    RequireSiteCount(count);
    return KeptSites{count, CoordsOutput(device, 1, ndim)(count),
                     Data<int64_t>(device.Output(2, {count}))};
  };
}

}  // namespace tfso::ops
