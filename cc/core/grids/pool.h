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

inline Pooling PoolingNamed(const std::string& name) {
  return ChoiceNamed<Pooling>("pooling", name,
                              {{"max", Pooling::kMax},
                               {"sum", Pooling::kSum},
                               {"active_mean", Pooling::kActiveMean},
                               {"window_mean", Pooling::kWindowMean}});
}

struct Windows {
  DType dtype;
  Pooling pooling;
  Table table;
  int64_t channels;

  // What the sum of `active` inputs is divided by.
  TFSO_SHARED int64_t Divisor(int64_t active) const {
    switch (pooling) {
      case Pooling::kMax:
      case Pooling::kSum:
        return 1;
      case Pooling::kActiveMean:
        return Max(1, active);
      case Pooling::kWindowMean:
        return table.taps;
    }
    RefuseUnknown("pooling", int(pooling));
  }
};

struct PoolArgs {
  Windows windows;
  const void* features;   // [table.inputs, channels]
  const void* ranked_by;  // Null, or values whose maximum picks the row that is taken.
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
