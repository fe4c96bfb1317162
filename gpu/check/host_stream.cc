// The emulator's memory and streams for gpu/check. Device memory is host memory, which
// AddressSanitizer can watch, and work runs as soon as it is queued.
#include "gpu/kernel_emulator/stream.h"

namespace tfso::gpu::emulator {

void Queue(void*, const char*, int64_t, std::function<void()> work) { work(); }
void Wait(void*) {}

void RequireOnDevice(void*, const void*, const char*) {}
void RequireOnHost(const void*, const char*) {}

void KernelStarts(void*) {}
void KernelEnds() {}
void RequireGlobal(const void*) {}

}  // namespace tfso::gpu::emulator
