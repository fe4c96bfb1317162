// Ops with the mistakes that the fake GPU is there to find. Each is meant to return values[row].
#include "cc/core/grids/rows.h"
#include "cc/tensorflow/registration.h"
#include "gpu/kernel_emulator/runtime.h"

namespace tfso::ops {
namespace {

class PickKernel : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    GpuCall call(context);
    Pick(call, call.Input<float>("values"), call.Input<int64_t>("row").data(),
         call.Output<float>(0, {}));
  }

 private:
  virtual void Pick(gpu::Device& device, const TensorOf<float>& values, const int64_t* row,
                    float* output) const = 0;
};

// Reads `row` on the host, which is right only if it is registered as HostMemory.
class ReadsRowOnHost : public PickKernel {
  using PickKernel::PickKernel;

  void Pick(gpu::Device& device, const TensorOf<float>& values, const int64_t* row,
            float* output) const override {
    Fetch(device, output, values.data() + *row);
  }

  virtual void Fetch(gpu::Device& device, float* host, const float* value) const {
    device.Download(host, value, sizeof(float));
  }
};

class ReadsValueOnHost : public ReadsRowOnHost {
  using ReadsRowOnHost::ReadsRowOnHost;

  void Fetch(gpu::Device&, float* host, const float* value) const override { *host = *value; }
};

class SkipsTheWait : public ReadsRowOnHost {
  using ReadsRowOnHost::ReadsRowOnHost;

  void Fetch(gpu::Device& device, float* host, const float* value) const override {
    static float downloaded;  // It must outlive the op, since the copy will land later.
    cudaMemcpyAsync(&downloaded, value, sizeof(float), cudaMemcpyDeviceToHost, device.stream());
    *host = downloaded;
  }
};

// Reads `row` in a kernel, which is right only if it is not registered as HostMemory.
class ReadsRowInKernel : public PickKernel {
  using PickKernel::PickKernel;

  void Pick(gpu::Device& device, const TensorOf<float>& values, const int64_t* row,
            float* output) const override {
    GatherRows(device, {DType::kFloat32, values.count(), 1, 1, values.data(), row, 1, output});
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
