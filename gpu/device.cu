#include <stdexcept>

#include "cc/core/errors.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

namespace {

// Compiled as all other kernels are, so that they load if it does.
__global__ void Probe() {}

std::string BuiltWithCuda() {
  return Message("CUDA ", CUDART_VERSION / 1000, ".", CUDART_VERSION % 1000 / 10);
}

std::string WrongArchitecture(const char* architectures) {
  int device = 0;
  int major = 0;
  int minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const int architecture = 10 * major + minor;
  return Message("This library was built for GPUs of architectures ", architectures,
                 ", and this one is ", architecture,
                 ". Rebuild it with TFSO_CUDA_ARCHITECTURES=", architecture,
                 architecture < 75 ? " and nvcc 12." : ".");
}

}  // namespace

std::string WhyUnusable(const char* architectures) {
  cudaFuncAttributes attributes;
  const cudaError_t result = cudaFuncGetAttributes(&attributes, Probe);
  if (result == cudaSuccess) return "";
  std::string reason;
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction) {
    reason = WrongArchitecture(architectures);
  } else if (result == cudaErrorInsufficientDriver || result == cudaErrorUnsupportedPtxVersion) {
    reason = Message("The NVIDIA driver is too old for this library, which was built with ",
                     BuiltWithCuda(), ". Update the driver, or rebuild with an older nvcc.");
  } else {
    reason = Message("This library's kernels, built with ", BuiltWithCuda(),
                     ", did not load: ", cudaGetErrorString(result),
                     ". Rebuild with the nvcc that matches the NVIDIA driver.");
  }
  cudaGetLastError();  // Clears the error, or the next launch on another GPU would report it.
  return reason;
}

int CompiledArchitecture() {
  cudaFuncAttributes attributes;
  Check(cudaFuncGetAttributes(&attributes, Probe));
  return attributes.ptxVersion;
}

void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  throw std::runtime_error(Message("CUDA failed: ", cudaGetErrorString(result), "."));
}

void Device::Fill(void* data, int byte, int64_t bytes) {
  if (bytes > 0) Check(cudaMemsetAsync(data, byte, bytes, StreamOf(*this)));
}

void Device::CopyToDevice(void* data, const void* host, int64_t bytes) {
  if (bytes > 0) Check(cudaMemcpyAsync(data, host, bytes, cudaMemcpyHostToDevice, StreamOf(*this)));
}

void Device::Download(void* host, const void* data, int64_t bytes) {
  Check(cudaMemcpyAsync(host, data, bytes, cudaMemcpyDeviceToHost, StreamOf(*this)));
  Check(cudaStreamSynchronize(StreamOf(*this)));
}

}  // namespace tfso::gpu
