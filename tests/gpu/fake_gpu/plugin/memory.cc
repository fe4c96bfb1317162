#include "tests/gpu/fake_gpu/plugin/memory.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <mutex>

#include "gpu/kernel_emulator/filler.h"
#include "tests/gpu/fake_gpu/plugin/journal.h"

namespace fake_gpu {
namespace {

// Protection changes before and after all work. With huge pages it has few entries to change.
constexpr size_t kHugePageBytes = 2 << 20;

char* arenas;
size_t reserved_bytes[kGpus];
int times_open = 0;
// TensorFlow's allocator holds its own lock when it reserves, and a stock kernel allocates while it
// holds the streams' lock. So this must be a lock apart from that one.
std::mutex mutex;
struct sigaction earlier_handler;

void ProtectArenas() {
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    mprotect(arenas + gpu * kArenaBytes, reserved_bytes[gpu],
             times_open > 0 ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

std::string NameOf(int owner) {
  return owner == kHost ? "the host" : "GPU " + std::to_string(owner);
}

void OnSegmentationFault(int, siginfo_t* info, void*) {
  const int owner = OwnerOf(info->si_addr);
  if (owner != kHost) Fault("the host touched memory of " + NameOf(owner));
  // The access is repeated when this returns, and is then an ordinary crash.
  sigaction(SIGSEGV, &earlier_handler, nullptr);
}

}  // namespace

void StartMemory() {
  void* start = mmap(nullptr, kGpus * kArenaBytes + kHugePageBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) Fault("there are not enough addresses for the GPUs' memory");
  const size_t past_boundary = reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
  arenas = static_cast<char*>(start) + kHugePageBytes - past_boundary;
  madvise(arenas, kGpus * kArenaBytes, MADV_HUGEPAGE);

  struct sigaction handler = {};
  handler.sa_sigaction = OnSegmentationFault;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

void* Reserve(int gpu, size_t bytes) {
  const std::lock_guard lock(mutex);
  if (bytes > kArenaBytes - reserved_bytes[gpu]) return nullptr;
  const size_t rounded = (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  char* start = arenas + gpu * kArenaBytes + reserved_bytes[gpu];
  reserved_bytes[gpu] += rounded;
  mprotect(start, rounded, PROT_READ | PROT_WRITE);
  std::fill_n(reinterpret_cast<uint16_t*>(start), rounded / sizeof(uint16_t), tfso::gpu::kFiller);
  ProtectArenas();
  return start;
}

const char* ArenaOf(int gpu) { return arenas + gpu * kArenaBytes; }

int OwnerOf(const void* address) {
  const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(arenas);
  return offset < kGpus * kArenaBytes ? static_cast<int>(offset / kArenaBytes) : kHost;
}

OpenMemory::OpenMemory() {
  const std::lock_guard lock(mutex);
  if (++times_open == 1) ProtectArenas();
}

OpenMemory::~OpenMemory() {
  const std::lock_guard lock(mutex);
  if (--times_open == 0) ProtectArenas();
}

void Fault(const std::string& what) {
  dprintf(STDERR_FILENO, "\nFake GPU fault: %s, in %s.\n", what.c_str(), CurrentOp().c_str());
  void* frames[16];
  backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
  _exit(86);
}

void RequireOwner(const void* address, int owner, const std::string& what) {
  const int actual = OwnerOf(address);
  if (actual == owner) return;
  Fault(what + " should be in memory of " + NameOf(owner) + ", but is in that of " +
        NameOf(actual));
}

}  // namespace fake_gpu
