// The fake GPUs' memory. Each has an arena of addresses, whose pages the host cannot touch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tests/gpu/fake_gpu/plugin/exports.h"

namespace fake_gpu {

constexpr int kGpus = 2;
constexpr int kHost = -1;  // In place of a GPU's number.
constexpr size_t kArenaBytes = size_t{4} << 30;

// Reserves the arenas, and makes any touch of them by the host a fault.
void StartMemory();

// New memory, which is not zero. Null if the arena is full. It is never given back, since
// TensorFlow's allocator keeps all that it gets.
void* Reserve(int gpu, size_t bytes);

FAKE_GPU_EXPORT const char* ArenaOf(int gpu);

// The GPU that an address belongs to, or kHost.
FAKE_GPU_EXPORT int OwnerOf(const void* address);

// While one of these exists, the arenas can be read and written. Page protection is the same for
// all threads, so a wrong access by another thread goes unnoticed for that long.
class OpenMemory {
 public:
  OpenMemory();
  ~OpenMemory();
  OpenMemory(const OpenMemory&) = delete;
};

// Prints what went wrong and ends the process with status 86. Nothing could catch an exception,
// since faults are found in signal handlers and in work that runs long after it was queued.
[[noreturn]] FAKE_GPU_EXPORT void Fault(const std::string& what);

// Faults unless `address` belongs to `owner`. `what` names the address for the message.
FAKE_GPU_EXPORT void RequireOwner(const void* address, int owner, const std::string& what);

}  // namespace fake_gpu
