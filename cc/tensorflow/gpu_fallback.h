// Runs an op on the CPU when it was placed on a GPU that cannot run our kernels.
//
// Leaving the GPU kernels unregistered would be simpler, but it must then be decided at import.
// Asking CUDA that early would defeat a CUDA_VISIBLE_DEVICES that is set later, and break `fork`.
// A machine may also have one GPU that works and one that does not.
#pragma once

#include <mutex>

#include "cc/tensorflow/cpu_call.h"
#include "cc/tensorflow/gpu_call.h"
#include "cc/tensorflow/op_kernel.h"

namespace tfso::ops {

// Whether the current GPU can run our kernels. The first time that one cannot, this prints why.
bool CheckGpuIsUsable();

// What was printed, or an empty string.
std::string GpuProblem();

// Runs `cpu_kernel` on host copies of the inputs, and copies its outputs back.
void ComputeOnHost(tensorflow::OpKernel& cpu_kernel, OpKernelContext* context);

class OnGpuIfUsable : public tensorflow::OpKernel {
 public:
  explicit OnGpuIfUsable(OpKernelConstruction* c) : OpKernel(c), on_gpu_(c), on_cpu_(c) {}

  void Compute(OpKernelContext* context) override {
    // An OpKernel belongs to one GPU, which is the current one only during Compute.
    std::call_once(checked_, [&] { is_usable_ = CheckGpuIsUsable(); });
    if (is_usable_) {
      on_gpu_.Compute(context);
    } else {
      OP_REQUIRES_OK(context, StatusOf([&] { ComputeOnHost(on_cpu_, context); }));
    }
  }

 private:
  OpKernelOn<GpuCall> on_gpu_;
  OpKernelOn<CpuCall> on_cpu_;
  std::once_flag checked_;
  bool is_usable_ = false;
};

}  // namespace tfso::ops
