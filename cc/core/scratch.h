// Temporary memory, which every device lends.
#pragma once

#include <cstdint>
#include <new>

namespace tfso {

class ScratchLender {
 public:
  virtual ~ScratchLender() = default;

  // Uninitialised, and alive for all work done through this device. Throws when memory runs out.
  // Not for use inside a parallel loop.
  template <class T>
  T* Scratch(int64_t count, int64_t times = 1) {
    int64_t bytes;
    if (__builtin_mul_overflow(count, times, &bytes) ||
        __builtin_mul_overflow(bytes, sizeof(T), &bytes)) {
      throw std::bad_alloc();
    }
    return static_cast<T*>(Allocate(bytes));
  }

 private:
  // Aligned to 64 bytes on the CPU, and to 16 on a GPU.
  virtual void* Allocate(int64_t bytes) = 0;
};

}  // namespace tfso
