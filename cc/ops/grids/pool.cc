#include "cc/core/grids/pool.h"
#include "cc/ops/grids/grid.h"
#include "cc/ops/grids/table.h"

namespace tfso::ops {
namespace {

class PoolingOp {
 public:
  explicit PoolingOp(const Attributes& attributes)
      : pooling_(PoolingNamed(attributes.String("pooling"))) {}

 protected:
  Windows ReadWindows(const Call& call, const Floats& features) const {
    return {features.dtype, pooling_, ReadTable(call, features.shape[0]), features.shape[1]};
  }

 private:
  const Pooling pooling_;
};

class PoolOp : public PoolingOp {
 public:
  using PoolingOp::PoolingOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const Windows windows = ReadWindows(call, features);
    TFSO_REQUIRE(windows.pooling == Pooling::kMax || !call.Optional("ranked_by"),
                 "`ranked_by` is only for `pooling` 'max'.");
    const void* ranked_by =
        call.OptionalFloats("ranked_by", features.dtype, features.shape, "`features`");
    const Shape shape{windows.table.outputs, windows.channels};
    void* output = call.FloatOutput(0, features.dtype, shape);
    if (shape.count() > 0) Pool(device, {windows, features.data(), ranked_by, output});
  }
};

class PoolGradOp : public PoolingOp {
 public:
  using PoolingOp::PoolingOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats features = ReadFeatures(call);
    const Windows windows = ReadWindows(call, features);
    const auto reversed = call.Input<uint32_t>("reversed");
    const Floats grad = call.FloatInput("grad", features.dtype);
    RequireShape(reversed, "reversed", {windows.table.taps, windows.table.inputs},
                 "`table` and `features`");
    RequireShape(grad, "grad", {windows.table.outputs, windows.channels}, "`table` and `features`");
    void* output = call.FloatOutput(0, features.dtype, features.shape);
    if (features.count() == 0) return;
    PoolGrad(device, {windows, reversed.data(), features.data(), grad.data(), output});
  }
};

const Registration<PoolOp> kPool("Pool");
const Registration<PoolGradOp> kPoolGrad("PoolGrad");

}  // namespace
}  // namespace tfso::ops
