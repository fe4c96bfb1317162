// output[p] = sum over corners k of weights[p][k] * features[rows[p][k]]
//
// With features 10, 20, rows 0, 1, -1 and weights 0.25, 0.5, 0.25, the output is 12.5. The gradient
// to the features is WeightedSums, in features.h.
#pragma once

#include <cstdint>

#include "cc/core/float_values.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"

namespace tfso {

struct Blend {
  DType dtype;
  int64_t points, corners, sites, channels;
  const void* features;   // [sites, channels]
  const int64_t* rows;    // [points, corners]. One that is out of range counts as absent.
  const double* weights;  // [points, corners]

  TFSO_SHARED bool Has(int64_t entry) const { return uint64_t(rows[entry]) < uint64_t(sites); }
  // A site with no weight is skipped, so that a point right on one site is not spoilt by a NaN on
  // the next.
  TFSO_SHARED bool Adds(int64_t entry) const { return Has(entry) & (weights[entry] != 0); }

  // The gradient to one weight, from that of the output.
  TFSO_SHARED double WeightGrad(int64_t entry, const void* grad) const {
    if (!Has(entry)) return 0;
    const FloatValues values{dtype, features};
    const FloatValues upstream{dtype, grad};
    const int64_t point = Division(entry, corners).quotient;
    double sum = 0;
    for (int64_t c = 0; c < channels; ++c) {
      sum += values[rows[entry] * channels + c] * upstream[point * channels + c];
    }
    return sum;
  }
};

// `output` is [points, channels].
TFSO_KERNEL(void BlendRows(Device& device, const Blend& blend, void* output));

// `grad` is [points, channels], and `output` is shaped like the weights.
TFSO_KERNEL(void BlendRowsWeightsGrad(Device& device, const Blend& blend, const void* grad,
                                      double* output));

}  // namespace tfso
