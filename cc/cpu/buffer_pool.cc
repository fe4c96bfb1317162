#include "cc/cpu/buffer_pool.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cc/core/integers.h"
#include "cc/cpu/memory_limits.h"

namespace tfso::cpu {
namespace {

// Reuse would hide stale pointers from AddressSanitizer, and slack would hide overruns.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kReuses = false;
#else
constexpr bool kReuses = true;
#endif
constexpr size_t kHugePage = 2 << 20;

struct Block {
  void* data;
  size_t bytes;
};

class Pool {
 public:
  void* Take(size_t bytes) {
    std::lock_guard lock(mutex_);
    // Takes the smallest block that fits. Among equals the newest is likeliest to be in a cache.
    auto best = idle_.end();
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      const bool fits = block->bytes >= bytes && block->bytes - bytes <= bytes;
      if (fits && (best == idle_.end() || block->bytes <= best->bytes)) best = block;
    }
    Block block;
    if (best != idle_.end()) {
      block = *best;
      idle_bytes_ -= block.bytes;
      idle_.erase(best);
    } else {
      block = Fresh(bytes);
      if (!block.data) {
        Shed(0);
        block = Fresh(bytes);
      }
      if (!block.data) return nullptr;
    }
    live_.emplace(block.data, block.bytes);
    live_bytes_ += block.bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    // One pass of a network needs blocks of many sizes, which add up to nearly twice its peak.
    // More than that are of sizes that nothing asks for any longer.
    Shed(2 * peak_bytes_ - live_bytes_);
    return block.data;
  }

  void Return(void* data) {
    std::lock_guard lock(mutex_);
    const size_t bytes = live_.extract(data).mapped();
    live_bytes_ -= bytes;
    const size_t limit = MostIdleBytes(idle_bytes_ + bytes);
    if (kReuses && bytes <= limit) {
      idle_.push_back({data, bytes});
      idle_bytes_ += bytes;
    } else {
      std::free(data);
    }
    Shed(limit);
  }

  size_t Limit(size_t most_idle_bytes) {
    std::lock_guard lock(mutex_);
    const size_t before = MostIdleBytes(idle_bytes_);
    given_limit_ = most_idle_bytes;
    Shed(most_idle_bytes);
    return before;
  }

  size_t Clear() {
    std::lock_guard lock(mutex_);
    const size_t freed = idle_bytes_;
    Shed(0);
    peak_bytes_ = live_bytes_;
    malloc_trim(0);  // The C library keeps some of the smaller blocks for itself.
    return freed;
  }

 private:
  // Allocates a block, whose `data` is null if that fails. Its size is rounded up by at most a
  // sixteenth, so that a slightly larger cloud can reuse it.
  static Block Fresh(size_t bytes) {
    if (bytes > INT64_MAX / 2) return {};
    if (kReuses) bytes = RoundUp(bytes, Max(1, (int64_t{1} << BitWidth(bytes)) / 32));
    const bool huge = bytes >= kHugePage;
    void* data;
    if (posix_memalign(&data, huge ? kHugePage : 64, bytes) != 0) return {};
    if (huge) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return {data, bytes};
  }

  size_t MostIdleBytes(size_t reclaimable_bytes) {
    return given_limit_ ? *given_limit_ : memory_limits_.Least(reclaimable_bytes) / 4;
  }

  // Frees idle blocks, oldest first, until at most this many bytes are idle.
  void Shed(size_t most_idle_bytes) {
    auto block = idle_.begin();
    for (; idle_bytes_ > most_idle_bytes; ++block) {
      idle_bytes_ -= block->bytes;
      std::free(block->data);
    }
    idle_.erase(idle_.begin(), block);
  }

  std::mutex mutex_;
  std::vector<Block> idle_;
  std::unordered_map<void*, size_t> live_;
  std::optional<size_t> given_limit_;
  MemoryLimits memory_limits_;
  size_t idle_bytes_ = 0;
  size_t live_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

// Never destroyed, since tensors may outlive static objects.
Pool& ThePool() {
  static Pool* const pool = new Pool;
  return *pool;
}

}  // namespace

void* TakeBuffer(size_t bytes) { return ThePool().Take(bytes); }
void ReturnBuffer(void* buffer) { ThePool().Return(buffer); }
size_t LimitIdleBuffers(size_t bytes) { return ThePool().Limit(bytes); }
size_t FreeIdleBuffers() { return ThePool().Clear(); }

}  // namespace tfso::cpu
