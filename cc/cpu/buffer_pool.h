// Large buffers, kept for reuse. The C library hands them back to the system, and faulting their
// pages in again can cost more than the kernel that fills them. Safe to call from any thread.
#pragma once

#include <cstddef>

namespace tfso::cpu {

// Smaller requests are served well by the C library.
constexpr size_t kLeastPooledBytes = 128 << 10;

// Aligned to 64 bytes, or null when memory has run out.
void* TakeBuffer(size_t bytes);
void ReturnBuffer(void* buffer);

// Returns the limit before this call. Until the first call, that is a quarter of what MemoryLimits
// allows at the time. Within it, idle and live buffers together stay under twice the most that were
// ever live at once.
size_t LimitIdleBuffers(size_t bytes);

// Returns how many bytes that freed.
size_t FreeIdleBuffers();

}  // namespace tfso::cpu
