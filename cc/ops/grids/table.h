#pragma once

#include "cc/core/grids/table.h"
#include "cc/ops/kernel.h"

namespace tfso::ops {

inline Table ReadTable(const Tensor& table, int64_t inputs) {
  RequireRank(table, "table", 2, "[taps, sites]");
  TFSO_REQUIRE(table.dim_size(0) >= 1 && table.dim_size(0) <= kMaxTaps,
               "`table` must have 1 to 4,096 taps, but has ", table.dim_size(0), ".");
  TFSO_REQUIRE(inputs >= 0, "`num_inputs` must be at least 0, but is ", inputs, ".");
  RequireSiteCount(Max(inputs, table.dim_size(1)));
  return {Data<uint32_t>(table), table.dim_size(0), table.dim_size(1), inputs};
}

// Null if it is not of this device's making, as for a table from the CPU on a GPU.
template <class Device>
const uint32_t* ReadOrder(const Tensor& order, const Table& table) {
  const bool fits = order.NumElements() == Device::OrderSize(table.taps, table.outputs);
  return fits ? Data<uint32_t>(order) : nullptr;
}

}  // namespace tfso::ops
