// Moving rows of features to other row numbers. A number out of range counts as absent.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cc/core/dtype.h"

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

// The sites that a kernel kept, and the input row that each came from.
struct KeptSites {
  int64_t count;
  int64_t *coords, *rows;
};
using AllocateKept = std::function<KeptSites(int64_t count)>;

}  // namespace tfso
