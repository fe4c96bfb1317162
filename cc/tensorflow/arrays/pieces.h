// Registers Concat, Split and Unpack, which move data of any type.
#pragma once

#include "cc/tensorflow/registration.h"

namespace tfso::ops {

// The types that the GPU's kernels are registered for.
inline std::vector<DataType> DeviceTypes() {
  using namespace tensorflow;
  return {DT_HALF,  DT_BFLOAT16, DT_FLOAT, DT_DOUBLE, DT_COMPLEX64, DT_COMPLEX128, DT_INT8,
          DT_INT16, DT_INT64,    DT_UINT8, DT_UINT16, DT_UINT32,    DT_UINT64,     DT_BOOL};
}

}  // namespace tfso::ops

// TensorFlow keeps int32 tensors in host memory even on a GPU, so the CPU's kernel serves those.
// `input` names the argument that holds the data.
#define TFSO_REGISTER_PIECES_KERNEL(name, input, traits)                 \
  TFSO_REGISTER_KERNEL(name, traits.TypeConstraint("T", DeviceTypes())); \
  TFSO_REGISTER_ON_GPU(name, OpKernelOn<CpuCall>,                        \
                       traits.TypeConstraint<int32_t>("T").HostMemory(input).HostMemory("output"))
