#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

struct GatherRowsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats values = call.FloatInput("values");
    const auto rows = call.Input<int64_t>("rows");
    RequireRank(values, "values", 2, "[rows, channels]");
    RequireRank(rows, "rows", 1, "[rows]");
    GatherOutput(call, device, values, rows.data(), 1, {rows.shape[0], values.shape[1]});
  }
};

struct ScatterRowsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const std::vector<Tensor> all_values = call.List("values");
    const std::vector<Tensor> all_rows = call.List("rows", all_values.size());
    const Floats first(all_values[0]);
    RequireRank(first, "values", 2, "[rows, channels]");
    const int64_t outputs = Scalar(call.Input<int64_t>("num_rows"));
    TFSO_REQUIRE(outputs >= 0, "`num_rows` must be at least 0, but is ", outputs, ".");
    ScatterRowsArgs args{first.dtype, outputs, first.shape[1], {}, nullptr};
    for (size_t s = 0; s < all_rows.size(); ++s) {
      const Floats values(all_values[s], first.dtype);
      const TensorOf<int64_t> rows(all_rows[s]);
      RequireShape(values, "features", {rows.count(), args.channels},
                   "its sites and the channels of the first");
      args.sources.push_back({values.data(), rows.data(), rows.count()});
    }
    args.output = call.FloatOutput(0, first.dtype, {outputs, args.channels});
    ScatterRows(device, args);
  }
};

const Registration<GatherRowsOp> kGatherRows("GatherRows");
const Registration<ScatterRowsOp> kScatterRows("ScatterRows");

}  // namespace
}  // namespace tfso::ops
