// Reading a table, and the `order` that goes with it.
#pragma once

#include "cc/core/grids/table.h"
#include "cc/ops/op.h"
#ifdef TFSO_CUDA
#include "gpu/grids/tiled_table.h"
#endif

namespace tfso::ops {

// From the input `table`.
inline Table ReadTable(const Call& call, int64_t inputs) {
  const auto table = call.Input<uint32_t>("table");
  RequireRank(table, "table", 2, "[taps, sites]");
  TFSO_REQUIRE(table.shape[0] >= 1 && table.shape[0] <= kMaxTaps,
               "`table` must have 1 to 4,096 taps, but has ", table.shape[0], ".");
  TFSO_REQUIRE(inputs >= 0, "`num_inputs` must be at least 0, but is ", inputs, ".");
  RequireSiteCount(Max(inputs, table.shape[1]));
  return {table.data(), table.shape[0], table.shape[1], inputs};
}

// The size of the `order` that a device's tables come with.
inline int64_t OrderSize(const cpu::Device&, int64_t /*taps*/, int64_t /*rows*/) { return 0; }
#ifdef TFSO_CUDA
inline int64_t OrderSize(const gpu::Device&, int64_t taps, int64_t rows) {
  return gpu::TiledTable{nullptr, taps, rows}.size();
}
#endif

// Null if it is not of this device's making, as for a table from the CPU on a GPU.
template <class Device>
const uint32_t* ReadOrder(const Call& call, const Device& device, const Table& table) {
  const auto order = call.Input<uint32_t>("order");
  return order.count() == OrderSize(device, table.taps, table.outputs) ? order.data() : nullptr;
}

}  // namespace tfso::ops
