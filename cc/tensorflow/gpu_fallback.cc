#ifdef TFSO_CUDA

#include "cc/tensorflow/gpu_fallback.h"

#include <cstdio>
#include <vector>

#include "tensorflow/core/framework/device.h"

namespace tfso::ops {
namespace {

std::mutex gpu_problem_mutex;
std::string gpu_problem;

tensorflow::AllocatorAttributes OnHost() {
  tensorflow::AllocatorAttributes attributes;
  attributes.set_on_host(true);
  attributes.set_gpu_compatible(true);
  return attributes;
}

tensorflow::Device* GpuOf(OpKernelContext* context) {
  return static_cast<tensorflow::Device*>(context->device());
}

tensorflow::Tensor InputOnHost(OpKernelContext* context, int index) {
  const tensorflow::Tensor& input = context->input(index);
  if (context->input_memory_type(index) == tensorflow::HOST_MEMORY) return input;
  tensorflow::Tensor copy;
  ThrowIfError(context->allocate_temp(input.dtype(), input.shape(), &copy, OnHost()));
  if (input.NumElements() > 0) {
    ThrowIfError(
        context->op_device_context()->CopyDeviceTensorToCPUSync(&input, "", GpuOf(context), &copy));
  }
  return copy;
}

void SetOutputFromHost(OpKernelContext* context, int index, const tensorflow::Tensor& result) {
  if (context->output_memory_type(index) == tensorflow::HOST_MEMORY) {
    context->set_output(index, result);
    return;
  }
  tensorflow::Tensor* output;
  ThrowIfError(context->allocate_output(index, result.shape(), &output));
  if (result.NumElements() > 0) {
    ThrowIfError(
        context->op_device_context()->CopyCPUTensorToDeviceSync(&result, GpuOf(context), output));
  }
}

}  // namespace

bool CheckGpuIsUsable() {
  const std::string problem = gpu::WhyUnusable(TFSO_CUDA_ARCHITECTURES);
  if (problem.empty()) return true;
  const std::lock_guard lock(gpu_problem_mutex);
  if (gpu_problem.empty()) {
    gpu_problem = problem;
    std::fprintf(stderr, "WARNING: tf_sparse_ops: The sparse ops will run on the CPU. %s\n",
                 problem.c_str());
  }
  return false;
}

std::string GpuProblem() {
  const std::lock_guard lock(gpu_problem_mutex);
  return gpu_problem;
}

void ComputeOnHost(tensorflow::OpKernel& cpu_kernel, OpKernelContext* context) {
  std::vector<tensorflow::Tensor> inputs(context->num_inputs());
  std::vector<tensorflow::TensorValue> input_values;
  for (int i = 0; i < context->num_inputs(); ++i) {
    inputs[i] = InputOnHost(context, i);
    input_values.emplace_back(&inputs[i]);
  }
  const std::vector<tensorflow::AllocatorAttributes> outputs(context->num_outputs(), OnHost());

  OpKernelContext::Params params;
  params.op_kernel = &cpu_kernel;
  params.device = context->device();
  params.inputs = input_values;
  params.output_attr_array = outputs.data();
  OpKernelContext on_host(&params, context->num_outputs());
  cpu_kernel.Compute(&on_host);
  ThrowIfError(on_host.status());
  for (int i = 0; i < context->num_outputs(); ++i) {
    SetOutputFromHost(context, i, *on_host.mutable_output(i));
  }
}

}  // namespace tfso::ops

#endif
