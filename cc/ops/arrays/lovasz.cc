#include "cc/core/arrays/lovasz.h"

#include "cc/ops/op.h"

namespace tfso::ops {
namespace {

struct LovaszOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats probabilities = call.FloatInput("probabilities");
    const int bytes = IsWide<float, double>(probabilities) ? 8 : 4;
    const DType dtype = probabilities.dtype;
    RequireRank(probabilities, "probabilities", 2, "[points, classes]");
    TFSO_REQUIRE(probabilities.count() <= INT32_MAX,
                 "`probabilities` must have fewer than 2^31 values, but has shape ",
                 probabilities.shape.Text(), ".");
    const int64_t points = probabilities.shape[0];
    const auto labels = call.Input<int64_t>("labels");
    const Floats weights = call.FloatInput("weights", dtype);
    RequireShape(labels, "labels", {points}, "`probabilities`");
    RequireShape(weights, "weights", {points}, "`probabilities`");
    void* loss = call.FloatOutput(0, dtype, {});
    void* slopes = call.FloatOutput(1, dtype, probabilities.shape);
    if (probabilities.count() == 0) return device.Zero(loss, bytes);
    Lovasz(device, {dtype, points, probabilities.shape[1], probabilities.data(), labels.data(),
                    weights.data(), loss, slopes});
  }
};

const Registration<LovaszOp> kLovasz("Lovasz");

}  // namespace
}  // namespace tfso::ops
