// What happens when any OpKernel, ours or stock, starts on a simulated GPU.
#pragma once

#include "tests/gpu/simulator/plugin/exports.h"
#include "tests/gpu/simulator/plugin/stream.h"

namespace tensorflow {
class OpKernelContext;
}

namespace simulator {

// Faults unless each input lies where the op's registration says. Returns the op's stream.
SIMULATOR_EXPORT Stream& StartOp(tensorflow::OpKernelContext* context);

}  // namespace simulator
