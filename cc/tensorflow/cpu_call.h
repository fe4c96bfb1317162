// A call on the CPU, which is also its device: TensorFlow's thread pool, and our buffer pool.
#pragma once

#include <vector>

#include "cc/cpu/buffer_pool.h"
#include "cc/cpu/device.h"
#include "cc/tensorflow/call.h"
#include "tensorflow/core/platform/threadpool.h"

namespace tfso::ops {

class PoolAllocator final : public tensorflow::Allocator {
 public:
  std::string Name() override { return "tf_sparse_ops"; }
  void* AllocateRaw(size_t, size_t bytes) override { return cpu::TakeBuffer(bytes); }
  void DeallocateRaw(void* buffer) override { cpu::ReturnBuffer(buffer); }
};

class CpuCall final : public TensorFlowCall, public cpu::Device {
 public:
  using TensorFlowCall::TensorFlowCall;

 private:
  static bool IsLarge(DataType type, const tensorflow::TensorShape& shape) {
    return double(shape.num_elements()) * tensorflow::DataTypeSize(type) >= cpu::kLeastPooledBytes;
  }

  static tensorflow::Tensor Pooled(DataType type, const tensorflow::TensorShape& shape) {
    static PoolAllocator* const allocator = new PoolAllocator;
    tensorflow::Tensor tensor(allocator, type, shape);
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

  int ThreadsOfHost() const override { return workers().num_threads; }

  void RunWorkers(int count, const std::function<void(int)>& work) override {
    for (int worker = 1; worker < count; ++worker) {
      workers().workers->Schedule([work, worker] { work(worker); });
    }
    work(0);
  }

  tensorflow::Tensor* AllocateOutput(int index, const tensorflow::TensorShape& shape) override {
    const DataType type = context_->expected_output_dtype(index);
    if (IsLarge(type, shape)) {
      context_->set_output(index, Pooled(type, shape));
      return context_->mutable_output(index);
    }
    tensorflow::Tensor* output;
    ThrowIfError(context_->allocate_output(index, shape, &output));
    return output;
  }

  void* Allocate(int64_t bytes) override {
    const tensorflow::TensorShape shape = TensorFlowShape({bytes});
    tensorflow::Tensor& tensor = scratch_.emplace_back();
    if (IsLarge(tensorflow::DT_UINT8, shape)) {
      tensor = Pooled(tensorflow::DT_UINT8, shape);
    } else {
      tensorflow::AllocatorAttributes on_host;  // The op may have been placed on a GPU.
      on_host.set_on_host(true);
      ThrowIfError(context_->allocate_temp(tensorflow::DT_UINT8, shape, &tensor, on_host));
    }
    return tensor.data();
  }

  std::vector<tensorflow::Tensor> scratch_;
};

}  // namespace tfso::ops
