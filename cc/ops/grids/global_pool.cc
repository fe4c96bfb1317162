#include "cc/core/grids/global_pool.h"
#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

class GlobalPoolOp {
 public:
  explicit GlobalPoolOp(const Attributes& attributes)
      : reduce_(ChoiceNamed<Reduce>(
            "reduce", attributes.String("reduce"),
            {{"sum", Reduce::kSum}, {"mean", Reduce::kMean}, {"max", Reduce::kMax}})) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = call.FloatInput("features");
    const Sites sites = ReadSites(call);
    RequireRowForEachSite(features, sites);
    const int64_t batch = sites.shape.batch;
    const int64_t channels = features.shape[1];
    void* output = call.FloatOutput(0, features.dtype, {batch, channels});
    int64_t* counts = call.Output<int64_t>(1, {batch});
    int64_t* winners = call.Output<int64_t>(2, {batch, reduce_ == Reduce::kMax ? channels : 0});
    if (batch == 0 || channels == 0) return device.Zero(counts, batch * sizeof(int64_t));
    GlobalPool(device, {features.dtype, reduce_, sites, channels, features.data(), output, counts,
                        winners});
  }

 private:
  const Reduce reduce_;
};

struct BroadcastOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats values = call.FloatInput("values");
    const Sites sites = ReadSites(call);
    RequireRank(values, "values", 2, "[batch, channels]");
    RequireShape(values, "values", {sites.shape.batch, values.shape[1]}, "the grid's batch size");
    GatherOutput(call, device, values, sites.coords, 1 + sites.shape.ndim,
                 {sites.count, values.shape[1]});
  }
};

const Registration<GlobalPoolOp> kGlobalPool("GlobalPool");
const Registration<BroadcastOp> kBroadcast("Broadcast");

}  // namespace
}  // namespace tfso::ops
