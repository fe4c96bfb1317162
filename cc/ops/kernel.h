// The base of every OpKernel. An OpKernel is a template over the device: it checks sizes,
// allocates outputs and calls the kernel of the same name.
#pragma once

#include "cc/ops/cpu_device.h"
#include "cc/ops/tensors.h"
#ifdef TFSO_CUDA
#include "cc/ops/gpu_fallback.h"
#endif

namespace tfso::ops {

template <class Device>
class Kernel : public tensorflow::OpKernel {
 public:
  explicit Kernel(OpKernelConstruction* construction) : OpKernel(construction) {}

  void Compute(OpKernelContext* context) final {
    const absl::Status status = StatusOf([&] {
      Device device(context);
      Run(context, device);
    });
    if (!status.ok()) context->SetStatus(status);
  }

 private:
  // Calls may overlap, so a kernel keeps nothing but its attributes, and perhaps a Warner.
  virtual void Run(OpKernelContext* context, Device& device) const = 0;
};

}  // namespace tfso::ops

#define TFSO_FEATURE_TYPES "{half, bfloat16, float, double}"

// `traits` lists, as .HostMemory("name"), the arguments that the host reads or writes.
#ifdef TFSO_CUDA
#define TFSO_REGISTER_ON_GPU(name, OpKernel, traits) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_GPU) traits, OpKernel)
#else
#define TFSO_REGISTER_ON_GPU(name, OpKernel, traits) static_assert(true)
#endif

#define TFSO_REGISTER_KERNEL(name, Op, traits)                                         \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_CPU), Op<CpuDevice>); \
  TFSO_REGISTER_ON_GPU(name, OnGpuIfUsable<Op>, traits)
