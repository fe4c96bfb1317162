// What a GPU kernel may use: one stream, and scratch memory. No CUDA header is needed to read this.
#pragma once

#include <cstdint>
#include <string>

#include "cc/core/scratch.h"

namespace tfso::gpu {

// Why the current GPU cannot run our kernels, with the remedy, or an empty string if it can.
// `architectures` lists those that were built, for the message.
std::string WhyUnusable(const char* architectures);

// The architecture that the current GPU's code was compiled for, such as 80. A newer GPU may be
// running code for an older one, and then lacks the newer instructions.
int CompiledArchitecture();

// Whether a kernel may access this memory 16 bytes at a time.
inline bool IsAligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % 16 == 0; }

class Device : public ScratchLender {
 public:
  Device(void* stream, bool allows_tf32) : stream_(stream), allows_tf32_(allows_tf32) {}

  void* stream() const { return stream_; }
  bool allows_tf32() const { return allows_tf32_; }

  void Fill(void* data, int byte, int64_t bytes);
  void Zero(void* data, int64_t bytes) { Fill(data, 0, bytes); }

  // Copies host memory to scratch memory. CUDA reads pageable memory before the call returns, so
  // the caller may free `values` at once.
  template <class T>
  T* Upload(const T* values, int64_t count) {
    T* copy = Scratch<T>(count);
    CopyToDevice(copy, values, count * sizeof(T));
    return copy;
  }

  // The only call that waits for the stream.
  void Download(void* host, const void* data, int64_t bytes);

 private:
  void CopyToDevice(void* data, const void* host, int64_t bytes);

  void* const stream_;
  const bool allows_tf32_;
};

}  // namespace tfso::gpu
