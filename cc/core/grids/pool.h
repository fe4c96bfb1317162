// Pooling: each output row merges the input rows that its taps read.
//
// If an output's three taps read 2, nothing and 4, then kMax gives 4, kSum 6, kActiveMean 3 and
// kWindowMean 2.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/grids/table.h"
#include "cc/core/kernel.h"

namespace tfso {

enum class Pooling { kMax, kSum, kActiveMean, kWindowMean };

struct Windows {
  DType dtype;
  Pooling pooling;
  Table table;
  int64_t channels;

  // What the sum of `active` inputs is divided by.
  TFSO_SHARED int64_t Divisor(int64_t active) const {
    return pooling == Pooling::kActiveMean   ? Max(1, active)
           : pooling == Pooling::kWindowMean ? table.taps
                                             : 1;
  }
};

struct PoolArgs {
  Windows windows;
  const void* features;   // [table.inputs, channels]
  const void* ranked_by;  // Null, or values shaped like `features` whose maximum chooses instead.
  void* output;           // [table.outputs, channels]; zero for a window with no input.
};

// Needs at least one output value.
TFSO_KERNEL(void Pool(Device& device, const PoolArgs& args));

struct PoolGradArgs {
  Windows windows;
  const uint32_t* reversed_entries;
  const void* features;
  const void* grad;  // Shaped like the pooling's output.
  void* output;

  TFSO_SHARED Table reversed() const {
    return {reversed_entries, windows.table.taps, windows.table.inputs, windows.table.outputs};
  }
};

// Needs at least one output value. The first maximum of a window gets all of its gradient.
TFSO_KERNEL(void PoolGrad(Device& device, const PoolGradArgs& args));

}  // namespace tfso
