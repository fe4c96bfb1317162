// What the emulator needs of the memory and the streams that it runs on. gpu/check supplies host
// memory and runs work at once. The fake GPU supplies memory of its own, and defers the work.
#pragma once

#include <cstdint>
#include <functional>

namespace tfso::gpu::emulator {

// `work` must have run by the time that Wait returns. `kind` and `bytes` describe it for counting.
void Queue(void* stream, const char* kind, int64_t bytes, std::function<void()> work);
void Wait(void* stream);

// Each ends the process if it can tell that `address` is in the wrong memory.
void RequireOnDevice(void* stream, const void* address, const char* what);
void RequireOnHost(const void* address, const char* what);

// Called right before a kernel's threads start, and when all have ended. In between they may touch
// only device memory and static memory, which has their arguments, stacks and shared arrays.
void KernelStarts(void* stream);
void KernelEnds();

// Ends the process if it can tell that `address` is not in the running kernel's device memory.
void RequireGlobal(const void* address);

}  // namespace tfso::gpu::emulator
