// What happens when any OpKernel, ours or stock, starts on a fake GPU.
#pragma once

#include "tests/gpu/fake_gpu/plugin/exports.h"
#include "tests/gpu/fake_gpu/plugin/stream.h"

namespace tensorflow {
class OpKernelContext;
}

namespace fake_gpu {

// Faults unless each input lies where the op's registration says. Returns the op's stream.
FAKE_GPU_EXPORT Stream& StartOp(tensorflow::OpKernelContext* context);

}  // namespace fake_gpu
