// A call on a GPU, which is also its device: TensorFlow's stream and allocator. TensorFlow has
// already made that GPU the current one.
#pragma once

#include <cmath>
#include <vector>

#include "cc/tensorflow/call.h"
#include "gpu/device.h"
#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "xla/stream_executor/stream.h"

namespace tfso::ops {

#ifdef TFSO_FAKE_GPU
void* StreamOf(OpKernelContext* context);  // The tests' fake GPU defines this.
#else
inline void* StreamOf(OpKernelContext* context) {
  return context->op_device_context()->stream()->platform_specific_handle().stream;
}
#endif

class GpuCall final : public TensorFlowCall, public gpu::Device {
 public:
  explicit GpuCall(OpKernelContext* context)
      : TensorFlowCall(context),
        Device(StreamOf(context), tensorflow::tensor_float_32_execution_enabled()) {}

 private:
  tensorflow::Tensor* AllocateOutput(int index, const tensorflow::TensorShape& shape) override {
    const int type_bytes = tensorflow::DataTypeSize(context_->expected_output_dtype(index));
    RefuseIfItCanNeverFit(double(shape.num_elements()) * type_bytes);
    tensorflow::Tensor* output;
    ThrowIfError(context_->allocate_output(index, shape, &output));
    return output;
  }

  // TensorFlow's allocator would first wait ten seconds for other ops to free memory. Asking for
  // its limit takes a lock, so ordinary sizes skip that.
  void RefuseIfItCanNeverFit(double bytes) const {
    constexpr double kGigabyte = 1e9;
    if (bytes < kGigabyte) return;
    const auto stats = context_->device()->GetAllocator({})->GetStats();
    const int64_t limit = stats ? stats->bytes_limit.value_or(0) : 0;
    if (limit == 0 || bytes <= limit) return;
    const auto gigabytes = [](double count) { return std::round(count / kGigabyte * 100) / 100; };
    throw absl::ResourceExhaustedError(Message("Out of memory: a tensor needs ", gigabytes(bytes),
                                               " GB, and TensorFlow has ", gigabytes(limit),
                                               " GB on this GPU."));
  }

  // The tensors are released when the op returns, while its kernels may still be queued. That is
  // safe, because whatever gets their memory next runs later on the same stream.
  void* Allocate(int64_t bytes) override {
    RefuseIfItCanNeverFit(bytes);
    tensorflow::Tensor& tensor = scratch_.emplace_back();
    ThrowIfError(context_->allocate_temp(tensorflow::DT_UINT8, TensorFlowShape({bytes}), &tensor));
    return tensor.data();
  }

  std::vector<tensorflow::Tensor> scratch_;
};

}  // namespace tfso::ops
