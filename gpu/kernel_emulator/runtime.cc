#include "gpu/kernel_emulator/runtime.h"

#include <cstring>
#include <string>
#include <utility>

#include "gpu/kernel_emulator/counters.h"
#include "gpu/kernel_emulator/shared_memory.h"
#include "gpu/kernel_emulator/stream.h"

namespace tfso::gpu::emulator {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

}  // namespace

void Launch(cudaStream_t stream, const Kernel& kernel, const void* arguments, size_t bytes) {
  if (card.load_error != cudaSuccess) {
    last_error = card.load_error;
    return;
  }
  if (kernel.shared_bytes < 0 || kernel.shared_bytes > MostSharedBytes(card.architecture)) {
    last_error = cudaErrorInvalidValue;
    return;
  }
  const std::string copy(static_cast<const char*>(arguments), bytes);
  Queue(stream, "launch", 0, [stream, kernel, copy] {
    KernelStarts(stream);
    RunKernel(kernel, copy.data(), copy.size());
    KernelEnds();
  });
}

extern "C" __attribute__((visibility("default"))) Card* TfSparseOpsEmulatedCard() { return &card; }

extern "C" __attribute__((visibility("default"))) Counters* TfSparseOpsEmulatedCounters() {
  return &counters;
}

}  // namespace tfso::gpu::emulator

using namespace tfso::gpu::emulator;

const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const bool is_major = attribute == cudaDevAttrComputeCapabilityMajor;
  *value = is_major ? card.architecture / 10 : card.architecture % 10;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Wait(stream);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes, cudaStream_t stream) {
  RequireOnDevice(stream, data, "the target of a fill");
  Queue(stream, "fill", bytes, [=] { std::memset(data, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyDeviceToHost) {
    RequireOnDevice(stream, from, "the source of a download");
    RequireOnHost(to, "the target of a download");
    Queue(stream, "download", bytes, [=] { std::memcpy(to, from, bytes); });
    return cudaSuccess;
  }
  RequireOnHost(from, "the source of an upload");
  RequireOnDevice(stream, to, "the target of an upload");
  // CUDA reads pageable memory before the call returns.
  const std::string staged(static_cast<const char*>(from), bytes);
  Queue(stream, "upload", bytes, [=] { std::memcpy(to, staged.data(), bytes); });
  return cudaSuccess;
}
