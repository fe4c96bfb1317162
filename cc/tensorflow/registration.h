// All that a file needs to register ops with TensorFlow.
#pragma once

#include "cc/tensorflow/cpu_call.h"
#include "cc/tensorflow/op_kernel.h"
#include "cc/tensorflow/shape_functions.h"
#ifdef TFSO_CUDA
#include "cc/tensorflow/gpu_fallback.h"
#endif

// `traits` lists, as .HostMemory("name"), the arguments that the host reads or writes.
#ifdef TFSO_CUDA
#define TFSO_REGISTER_ON_GPU(name, OpKernel, traits) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_GPU) traits, OpKernel)
#else
#define TFSO_REGISTER_ON_GPU(name, OpKernel, traits) static_assert(true)
#endif

#define TFSO_REGISTER_KERNEL(name, traits)                                                   \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_CPU), OpKernelOn<CpuCall>); \
  TFSO_REGISTER_ON_GPU(name, OnGpuIfUsable, traits)
