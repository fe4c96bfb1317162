#include "cc/core/grids/layer_norm.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

const void* ReadVector(const Call& call, const char* name, DType dtype, int64_t channels) {
  const Floats vector = call.FloatInput(name, RealDType(dtype));
  RequireShape(vector, name, {channels}, "the channels of `features`");
  return vector.data();
}

RowNormalization ReadNormalization(const Call& call) {
  const Floats x = ReadFeatures(call);
  const double epsilon = Scalar(call.Input<double>("epsilon"));
  TFSO_REQUIRE(epsilon >= 0, "`epsilon` must be at least 0, but is ", epsilon, ".");
  return {x.dtype, x.shape[0], x.shape[1], x.data(), ReadVector(call, "scale", x.dtype, x.shape[1]),
          epsilon};
}

struct LayerNormOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const RowNormalization norm = ReadNormalization(call);
    const void* offset = ReadVector(call, "offset", norm.dtype, norm.channels);
    void* output =
        call.FloatOutput(0, norm.dtype, {norm.rows, norm.channels}, /*reusable=*/"features");
    if (norm.channels > 0) LayerNorm(device, norm, offset, output);
  }
};

struct LayerNormGradOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const RowNormalization norm = ReadNormalization(call);
    const Floats grad = call.FloatInput("grad", norm.dtype);
    RequireShape(grad, "grad", {norm.rows, norm.channels}, "`features`");
    void* x_grad = call.FloatOutput(0, norm.dtype, grad.shape);
    void* scale_grad = call.FloatOutput(1, RealDType(norm.dtype), {norm.channels});
    void* offset_grad = call.FloatOutput(2, RealDType(norm.dtype), {norm.channels});
    if (norm.channels == 0) return;
    LayerNormGrad(device, {norm, grad.data(), x_grad, scale_grad, offset_grad});
  }
};

const Registration<LayerNormOp> kLayerNorm("LayerNorm");
const Registration<LayerNormGradOp> kLayerNormGrad("LayerNormGrad");

}  // namespace
}  // namespace tfso::ops
