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

// Null for a table that was built on the CPU, whose `order` is empty.
inline const uint32_t* ReadOrder(const Tensor& order, const Table& table) {
  return order.NumElements() == table.outputs ? Data<uint32_t>(order) : nullptr;
}

}  // namespace tfso::ops
