// Moving rows of features to other row numbers. A number out of range counts as absent.
//
// With values a, b, c, gathering rows 2, -1, 2 gives c, 0, c. Scattering them to rows 0, 2, 3 of
// five gives a, 0, b, c, 0.
#pragma once

#include <cstdint>
#include <vector>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

// output[i] = values[rows[i * row_step]], or zeros.
struct GatherRowsArgs {
  DType dtype;
  int64_t inputs, outputs, channels;
  const void* values;
  const int64_t* rows;
  int64_t row_step;
  void* output;
};

TFSO_KERNEL(void GatherRows(Device& device, const GatherRowsArgs& args));

struct PlacedRows {
  const void* values;   // [count, channels]
  const int64_t* rows;  // Where each goes. They should rise; if not, some may be left out.
  int64_t count;
};

// The output is zero, plus each source in turn.
struct ScatterRowsArgs {
  DType dtype;
  int64_t outputs, channels;
  std::vector<PlacedRows> sources;  // At least one.
  void* output;
};

TFSO_KERNEL(void ScatterRows(Device& device, const ScatterRowsArgs& args));

}  // namespace tfso
