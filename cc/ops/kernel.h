// The base of every OpKernel. An OpKernel is a template over the device: it checks sizes,
// allocates outputs and calls the kernel of the same name.
#pragma once

#include "cc/ops/cpu_device.h"
#include "cc/ops/tensors.h"
#if defined(TFSO_CUDA) || defined(TFSO_EMULATED)
#include "cc/ops/gpu_device.h"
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

// The emulated library is for tests. Its GPU kernels take over the CPU's work.
#if defined(TFSO_EMULATED)
#define TFSO_ON_CPU(name, Op) static_assert(true)
#define TFSO_ON_GPU(name, Op, traits) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_CPU).Priority(1) traits, Op)
#else
#define TFSO_ON_CPU(name, Op) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_CPU), Op)
#if defined(TFSO_CUDA)
#define TFSO_ON_GPU(name, Op, traits) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_GPU) traits, Op)
#else
#define TFSO_ON_GPU(name, Op, traits) static_assert(true)
#endif
#endif

// `traits` lists, as .HostMemory("name"), the arguments that the host reads or writes.
#define TFSO_REGISTER_KERNEL(name, Op, traits) \
  TFSO_ON_CPU(name, Op<CpuDevice>);            \
  TFSO_ON_GPU(name, Op<GpuDevice>, traits)
