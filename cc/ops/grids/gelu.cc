#include "cc/core/grids/gelu.h"
#include "cc/ops/op.h"

namespace tfso::ops {
namespace {

struct GeluOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats x = call.FloatInput("features");
    Gelu(device, {x.dtype, x.count(), x.data(), nullptr,
                  call.FloatOutput(0, x.dtype, x.shape, /*reusable=*/"features")});
  }
};

struct GeluGradOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats x = call.FloatInput("features");
    const Floats grad = call.FloatInput("grad", x.dtype);
    RequireShape(grad, "grad", x.shape, "`features`");
    Gelu(device, {x.dtype, x.count(), x.data(), grad.data(),
                  call.FloatOutput(0, x.dtype, x.shape, /*reusable=*/"grad")});
  }
};

const Registration<GeluOp> kGelu("Gelu");
const Registration<GeluGradOp> kGeluGrad("GeluGrad");

}  // namespace
}  // namespace tfso::ops
