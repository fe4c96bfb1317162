// TensorFlow's own ops on the fake GPU. Each is registered as TensorFlow's CUDA build
// registers it, so ops and tensors are placed as on a real GPU. It then runs its CPU kernel.
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tensorflow/core/framework/node_properties.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/tensor_util.h"
#include "tests/gpu/fake_gpu/plugin/journal.h"
#include "tests/gpu/fake_gpu/plugin/memory.h"
#include "tests/gpu/fake_gpu/plugin/op_start.h"

namespace fake_gpu {
namespace {

namespace tf = tensorflow;

tf::Allocator* AllocatorOf(tf::DeviceBase* device, bool on_host) {
  tf::AllocatorAttributes attributes;
  attributes.set_on_host(on_host);
  return device->GetAllocator(attributes);
}

// A CPU kernel knows only one kind of memory, so it may pass on a host input as a device output.
void MoveToRegisteredMemory(tf::OpKernelContext* context, int index) {
  const tf::DataType type = context->expected_output_dtype(index);
  if (tf::IsRefType(type) || type == tf::DT_RESOURCE) return;
  tf::Tensor* output = context->mutable_output(index);
  if (!output || !output->IsInitialized() || output->NumElements() == 0) return;
  const bool belongs_on_host =
      !tf::DataTypeCanUseMemcpy(type) || context->output_memory_type(index) == tf::HOST_MEMORY;
  if (belongs_on_host == (OwnerOf(output->data()) == kHost)) return;
  tf::Tensor moved(AllocatorOf(context->device(), belongs_on_host), type, output->shape());
  tf::tensor::DeepCopy(*output, &moved);
  *output = moved;
}

class StockKernel : public tf::OpKernel {
 public:
  explicit StockKernel(tf::OpKernelConstruction* c) : OpKernel(c) {
    std::shared_ptr<const tf::NodeProperties> node;
    OP_REQUIRES_OK(
        c, tf::NodeProperties::CreateFromNodeDef(c->def(), tf::OpRegistry::Global(), &node));
    tf::OpKernel* kernel = nullptr;
    OP_REQUIRES_OK(
        c, tf::CreateOpKernel(tf::DeviceType(tf::DEVICE_CPU), c->device(),
                              AllocatorOf(c->device(), true), c->function_library(),
                              c->resource_manager(), node, c->graph_def_version(), &kernel));
    cpu_kernel_.reset(kernel);
  }

  void Compute(tf::OpKernelContext* context) override {
    Stream& stream = StartOp(context);
    Record("stock_op");
    stream.RunNow([&] {
      cpu_kernel_->Compute(context);
      if (!context->status().ok()) return;
      for (int i = 0; i < context->num_outputs(); ++i) MoveToRegisteredMemory(context, i);
    });
  }

 private:
  std::unique_ptr<tf::OpKernel> cpu_kernel_;
};

std::vector<std::string> Split(const std::string& text, char separator) {
  return absl::StrSplit(text, separator);
}

std::vector<tf::DataType> TypesNamed(const std::vector<std::string>& names) {
  std::vector<tf::DataType> types;
  for (const std::string& name : names) {
    if (!tf::DataTypeFromString(name, &types.emplace_back())) Fault("unknown dtype " + name);
  }
  return types;
}

// stock_registry.py describes the line.
void Register(const std::string& line) {
  const std::vector<std::string> words = Split(line, ' ');
  tf::KernelDefBuilder builder(words[0].c_str());
  // The priority outranks the real CUDA kernel, where TensorFlow has one.
  builder.Device(tf::DEVICE_GPU).Priority(1);
  for (size_t i = 1; i < words.size(); ++i) {
    const std::vector<std::string> sides = Split(words[i], '=');
    const std::vector<std::string> values = Split(sides[1], ',');
    if (sides[0] == "host") {
      for (const std::string& argument : values) builder.HostMemory(argument.c_str());
    } else {
      const std::vector<tf::DataType> types = TypesNamed(values);
      builder.TypeConstraint(sides[0].c_str(), absl::MakeConstSpan(types));
    }
  }
  tf::OpKernel* (*create)(tf::OpKernelConstruction*) =
      [](tf::OpKernelConstruction* c) -> tf::OpKernel* { return new StockKernel(c); };
  const tf::kernel_factory::OpKernelRegistrar registered(builder.Build(), "StockKernel", create);
}

}  // namespace
}  // namespace fake_gpu

// TensorFlow calls this after SE_InitPlugin.
extern "C" FAKE_GPU_EXPORT void TF_InitKernel() {
  std::ifstream file(std::getenv("TFSO_STOCK_KERNELS"));
  if (!file) fake_gpu::Fault("the file that TFSO_STOCK_KERNELS names cannot be read");
  for (std::string line; std::getline(file, line);) fake_gpu::Register(line);
}
