// A PluggableDevice keeps its stream elsewhere than TensorFlow's CUDA device does.
#include "cc/tensorflow/gpu_call.h"
#include "tests/gpu/fake_gpu/plugin/journal.h"
#include "tests/gpu/fake_gpu/plugin/op_start.h"

namespace tfso::ops {

void* StreamOf(OpKernelContext* context) {
  fake_gpu::Stream& stream = fake_gpu::StartOp(context);
  fake_gpu::Record("op");
  return &stream;
}

}  // namespace tfso::ops
