// The host's side of CUDA: launches, copies and errors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/kernel_emulator/threads.h"

#define CUDART_VERSION 12000

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr { cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor };
using cudaStream_t = void*;
struct cudaFuncAttributes {
  int ptxVersion;
};

namespace tfso::gpu::emulator {

// What tests can change about the emulated card. They reach it through TfSparseOpsEmulatedCard.
struct Card {
  int architecture = 80;
  cudaError_t load_error = cudaSuccess;  // What any use of a kernel gives.
};
inline Card card;

// Copies the arguments, as CUDA does, and queues the kernel.
void Launch(cudaStream_t stream, const Kernel& kernel, const void* arguments, size_t bytes);

}  // namespace tfso::gpu::emulator

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

template <class Function>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Function*) {
  attributes->ptxVersion = tfso::gpu::emulator::card.architecture;
  return tfso::gpu::emulator::card.load_error;
}
