// Ops with the mistakes that the fake GPU is there to find. Each is meant to return values[row].
#include "cc/core/grids/rows.h"
#include "cc/ops/kernel.h"
#include "gpu/kernel_emulator/runtime.h"

namespace tfso::ops {
namespace {

// Reads `row` on the host, which is right only if it is registered as HostMemory.
class ReadsRowOnHost : public Kernel<GpuDevice> {
  using Kernel::Kernel;

  void Run(OpKernelContext* context, GpuDevice& device) const override {
    const float* value = Data<float>(context->input(0)) + *Data<int64_t>(context->input(1));
    Fetch(device, Data<float>(device.Output(0, {})), value);
  }

  virtual void Fetch(GpuDevice& device, float* host, const float* value) const {
    device.Download(host, value, sizeof(float));
  }
};

class ReadsValueOnHost : public ReadsRowOnHost {
  using ReadsRowOnHost::ReadsRowOnHost;

  void Fetch(GpuDevice&, float* host, const float* value) const override { *host = *value; }
};

class SkipsTheWait : public ReadsRowOnHost {
  using ReadsRowOnHost::ReadsRowOnHost;

  void Fetch(GpuDevice& device, float* host, const float* value) const override {
    static float downloaded;  // It must outlive the op, since the copy will land later.
    cudaMemcpyAsync(&downloaded, value, sizeof(float), cudaMemcpyDeviceToHost, device.stream());
    *host = downloaded;
  }
};

// Reads `row` in a kernel, which is right only if it is not registered as HostMemory.
class ReadsRowInKernel : public Kernel<GpuDevice> {
  using Kernel::Kernel;

  void Run(OpKernelContext* context, GpuDevice& device) const override {
    const Tensor& values = context->input(0);
    GatherRows(device, {DType::kFloat32, values.NumElements(), 1, 1, values.data(),
                        Data<int64_t>(context->input(1)), 1, device.Output(0, {}).data()});
  }
};

#define REGISTER_PICK(name, Op, traits)                      \
  REGISTER_OP(name)                                          \
      .Input("values: float")                                \
      .Input("row: int64")                                   \
      .Output("value: float")                                \
      .SetShapeFn(tensorflow::shape_inference::ScalarShape); \
  REGISTER_KERNEL_BUILDER(Name(name).Device(tensorflow::DEVICE_GPU) traits, Op)

REGISTER_PICK("Pick>RightOnHost", ReadsRowOnHost, .HostMemory("row").HostMemory("value"));
REGISTER_PICK("Pick>RightInKernel", ReadsRowInKernel, );
REGISTER_PICK("Pick>MissingHostMemory", ReadsRowOnHost, .HostMemory("value"));
REGISTER_PICK("Pick>ExtraHostMemory", ReadsRowInKernel, .HostMemory("row"));
REGISTER_PICK("Pick>HostRead", ReadsValueOnHost, .HostMemory("row").HostMemory("value"));
REGISTER_PICK("Pick>SkippedWait", SkipsTheWait, .HostMemory("row").HostMemory("value"));

}  // namespace
}  // namespace tfso::ops
