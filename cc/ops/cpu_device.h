// The CPU device, on TensorFlow's thread pool.
#pragma once

#include <algorithm>
#include <vector>

#include "cc/cpu/buffer_pool.h"
#include "cc/cpu/device.h"
#include "cc/ops/tensors.h"
#include "tensorflow/core/platform/threadpool.h"

namespace tfso::ops {

class PoolAllocator final : public tensorflow::Allocator {
 public:
  std::string Name() override { return "tf_sparse_ops"; }
  void* AllocateRaw(size_t, size_t bytes) override { return cpu::TakeBuffer(bytes); }
  void DeallocateRaw(void* buffer) override { cpu::ReturnBuffer(buffer); }
};

class CpuDevice final : public cpu::Device {
 public:
  // The CPU's tables come with an empty `order`.
  static int64_t OrderSize(int64_t /*taps*/, int64_t /*rows*/) { return 0; }

  explicit CpuDevice(OpKernelContext* context) : context_(context) {}

  // Takes over the buffer of the input `reusable`, if nothing else needs it.
  Tensor& Output(int index, const TensorShape& shape, int reusable = -1) {
    Tensor* output;
    if (reusable >= 0 &&
        context_->forward_input_to_output_with_shape(reusable, index, shape, &output)) {
      return *output;
    }
    const DataType type = context_->expected_output_dtype(index);
    if (!IsLarge(type, shape)) {
      ThrowIfError(context_->allocate_output(index, shape, &output));
      return *output;
    }
    context_->set_output(index, Pooled(type, shape));
    return *context_->mutable_output(index);
  }

  void Zero(void* data, int64_t bytes) { std::fill_n(static_cast<char*>(data), bytes, 0); }

  // What a GPU must copy from the host, the CPU reads where it is.
  template <class T>
  const T* Upload(const T* values, int64_t) {
    return values;
  }

  int threads() const override { return workers().num_threads; }

 private:
  static bool IsLarge(DataType type, const TensorShape& shape) {
    return double(shape.num_elements()) * tensorflow::DataTypeSize(type) >= cpu::kLeastPooledBytes;
  }

  static Tensor Pooled(DataType type, const TensorShape& shape) {
    static PoolAllocator* const allocator = new PoolAllocator;
    Tensor tensor(allocator, type, shape);
    if (!tensor.IsInitialized()) {
      throw absl::ResourceExhaustedError(Message("Out of memory for a ",
                                                 tensorflow::DataTypeString(type),
                                                 " tensor of shape ", shape.DebugString(), "."));
    }
    return tensor;
  }

  const tensorflow::DeviceBase::CpuWorkerThreads& workers() const {
    return *context_->device()->tensorflow_cpu_worker_threads();
  }
  void Schedule(std::function<void()> work) override {
    workers().workers->Schedule(std::move(work));
  }

  void* Allocate(int64_t bytes) override {
    const TensorShape shape = MakeShape({bytes});
    Tensor& tensor = scratch_.emplace_back();
    if (IsLarge(tensorflow::DT_UINT8, shape)) {
      tensor = Pooled(tensorflow::DT_UINT8, shape);
    } else {
      tensorflow::AllocatorAttributes on_host;  // The op may have been placed on a GPU.
      on_host.set_on_host(true);
      ThrowIfError(context_->allocate_temp(tensorflow::DT_UINT8, shape, &tensor, on_host));
    }
    return tensor.data();
  }

  OpKernelContext* const context_;
  std::vector<Tensor> scratch_;
};

}  // namespace tfso::ops
