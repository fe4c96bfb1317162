// Pooling: each output row merges the input rows that its taps read.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/grids/table.h"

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

}  // namespace tfso
