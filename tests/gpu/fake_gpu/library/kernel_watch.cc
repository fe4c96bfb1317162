#include "tests/gpu/fake_gpu/library/kernel_watch.h"

#include <pthread.h>

#include <array>
#include <cstdint>
#include <tuple>

#include "gpu/kernel_emulator/counters.h"
#include "gpu/kernel_emulator/threads.h"
#include "tests/gpu/fake_gpu/plugin/memory.h"

// The linker defines these, at the two ends of this library's memory.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

namespace fake_gpu {
namespace {

// The host code in the .cu files is watched too, and may run in other threads meanwhile.
pthread_t kernel_thread;
const std::string* kernel_op = nullptr;
const char* kernel_arena;

bool IsWithin(const void* address, const char* start, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < bytes;
}

[[gnu::noinline]] void CheckOtherMemory(const void* address) {
  if (!pthread_equal(kernel_thread, pthread_self())) return;
  const std::string op = *kernel_op;
  StopWatchingKernel();
  Fault("a kernel of " + op + " touched memory of " +
        (OwnerOf(address) == kHost ? "the host" : "another GPU"));
}

// An instruction, an address, a block and a warp.
using Request = std::tuple<const void*, const void*, unsigned, unsigned>;
std::array<Request, 256> last_requests;

// A GPU makes one request where neighbouring lanes of a warp load the same address. Lanes run in
// turn here, so that shows as an instruction which repeats its last address.
void CountAccess(const void* instruction, const void* address, long bytes) {
  const Request request{instruction, address, blockIdx.x, threadIdx.x / 32};
  Request& last = last_requests[reinterpret_cast<uintptr_t>(instruction) / 4 % 256];
  if (last != request) tfso::gpu::emulator::counters.global_bytes += bytes;
  last = request;
}

[[gnu::always_inline]] inline void CheckAccess(const void* address, long bytes) {
  if (IsWithin(address, __ehdr_start, _end - __ehdr_start)) return;
  if (IsWithin(address, kernel_arena, kArenaBytes)) {
    CountAccess(__builtin_return_address(0), address, bytes);
  } else {
    CheckOtherMemory(address);
  }
}

}  // namespace

void WatchKernel(int gpu, const std::string& op) {
  last_requests = {};
  kernel_op = &op;
  kernel_arena = ArenaOf(gpu);
  kernel_thread = pthread_self();
}

void StopWatchingKernel() { kernel_thread = {}; }

void RequireInKernelArena(const void* address) {
  if (!IsWithin(address, kernel_arena, kArenaBytes)) CheckOtherMemory(address);
}

#define DEFINE_HOOKS(size)                                                                   \
  extern "C" void __asan_load##size##_noabort(void* address) { CheckAccess(address, size); } \
  extern "C" void __asan_store##size##_noabort(void* address) { CheckAccess(address, size); }

DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(4)
DEFINE_HOOKS(8)
DEFINE_HOOKS(16)
extern "C" void __asan_loadN_noabort(void* address, long bytes) { CheckAccess(address, bytes); }
extern "C" void __asan_storeN_noabort(void* address, long bytes) { CheckAccess(address, bytes); }

// The compiler calls these too. They have nothing to do here.
extern "C" void __asan_handle_no_return() {}
extern "C" void __asan_before_dynamic_init(const void*) {}
extern "C" void __asan_after_dynamic_init() {}

}  // namespace fake_gpu
