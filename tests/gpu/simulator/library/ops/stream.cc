// A PluggableDevice keeps its stream elsewhere than TensorFlow's CUDA device does.
#include "cc/ops/gpu_device.h"
#include "tests/gpu/simulator/plugin/journal.h"
#include "tests/gpu/simulator/plugin/op_start.h"

namespace tfso::ops {

void* StreamOf(OpKernelContext* context) {
  simulator::Stream& stream = simulator::StartOp(context);
  simulator::Record("op");
  return &stream;
}

}  // namespace tfso::ops
