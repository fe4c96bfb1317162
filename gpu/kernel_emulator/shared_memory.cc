#include "gpu/kernel_emulator/shared_memory.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "gpu/kernel_emulator/counters.h"
#include "gpu/kernel_emulator/filler.h"
#include "gpu/kernel_emulator/fragments.h"
#include "gpu/kernel_emulator/runtime.h"
#include "gpu/kernel_emulator/stream.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(...)
#define ASAN_UNPOISON_MEMORY_REGION(...)
#endif

namespace tfso::gpu::emulator {
namespace {

constexpr int kChunkBytes = 16;
constexpr int kWavefrontBytes = 128;  // 32 banks of 4 bytes.
// On a card, other shared memory may come first. This is aligned no better than is promised.
constexpr uint32_t kFirstAddress = 9 * 128;

// Larger than any block's, so that AddressSanitizer has a margin to watch.
alignas(128) char memory[128 << 10];
uint32_t block_bytes = sizeof(memory);

void Spoil(void* data, int bytes) {
  static const std::vector<uint16_t> filler(sizeof(memory) / sizeof(kFiller), kFiller);
  std::memcpy(data, filler.data(), bytes);
}

struct Copy {
  char bytes[kChunkBytes];
  char* target;
  int64_t group;
};

struct CopiesOfThread {
  std::vector<Copy> pending;
  int64_t committed_groups;
};
CopiesOfThread copies_of_threads[kMostThreads];

// The operands of the warp that is running.
uint32_t addresses[kWarpSize];
alignas(64) uint16_t loaded_rows[kWarpSize][8];

char* At(uint32_t address) { return memory + (address - kFirstAddress); }

// Checks this lane's address, and leaves it for the warp's instruction.
template <int kBytes>
void GiveAddress(uint32_t address) {
  Require(address % kBytes == 0, "A shared address is misaligned.");
  Require(uint64_t{address - kFirstAddress} + kBytes <= block_bytes,
          "A shared address is outside the block's memory.");
  addresses[threadIdx.x % kWarpSize] = address;
}

// The wavefronts that serve the lanes which would fit in one. A bank serves one address in each,
// to any number of lanes.
template <int kBytes>
int WavefrontsOf(const uint32_t* lanes) {
  constexpr int kLanes = kWavefrontBytes / kBytes;
  uint64_t used_banks = 0;
  for (int i = 0; i < kLanes; ++i) used_banks |= uint64_t{1} << (lanes[i] / kBytes % kLanes);
  if (used_banks == (uint64_t{1} << kLanes) - 1) return 1;

  int addresses_in_bank[kLanes] = {};
  for (int i = 0; i < kLanes; ++i) {
    const bool is_new = std::find(lanes, lanes + i, lanes[i]) == lanes + i;
    if (is_new) ++addresses_in_bank[lanes[i] / kBytes % kLanes];
  }
  return *std::max_element(addresses_in_bank, addresses_in_bank + kLanes);
}

template <int kBytes>
void CountWavefronts(void* const* = nullptr) {
  for (int first = 0; first < kWarpSize; first += kWavefrontBytes / kBytes) {
    counters.wavefronts += WavefrontsOf<kBytes>(addresses + first);
    ++counters.ideal_wavefronts;
  }
}

// It is a template so that the two forms are different instructions, which lanes must not mix.
template <bool kTransposes>
void LoadMatrices(uint32_t* registers) {
  const int lane = threadIdx.x % kWarpSize;
  const auto load_rows = [](void* const*) {
    CountWavefronts<kChunkBytes>();
    for (int row = 0; row < kWarpSize; ++row) {
      std::memcpy(loaded_rows[row], At(addresses[row]), kChunkBytes);
    }
  };
  RunAsWarp(load_rows, nullptr);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const Place low = PlaceInLoadedRows(lane, 2 * i, kTransposes);
    const Place high = PlaceInLoadedRows(lane, 2 * i + 1, kTransposes);
    const uint32_t high_bits = loaded_rows[high.row][high.column];
    registers[i] = high_bits << 16 | loaded_rows[low.row][low.column];
  }
}

}  // namespace

void ResetSharedMemory(int bytes, int threads) {
  if (block_bytes != static_cast<uint32_t>(bytes)) {
    block_bytes = bytes;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    ASAN_POISON_MEMORY_REGION(memory + bytes, sizeof(memory) - bytes);
  }
  if (bytes == 0) return;
  Spoil(memory, bytes);
  for (int t = 0; t < threads; ++t) copies_of_threads[t].pending.clear();
}

char* SharedMemory() { return memory; }

uint32_t SharedAddress(const void* pointer) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(memory);
  Require(offset <= block_bytes, "A pointer is outside the block's dynamic shared memory.");
  return kFirstAddress + static_cast<uint32_t>(offset);
}

void CopyAsync(uint32_t to, const void* from, bool reads) {
  GiveAddress<kChunkBytes>(to);
  RunAsWarp(CountWavefronts<kChunkBytes>, nullptr);

  CopiesOfThread& own = copies_of_threads[threadIdx.x];
  Copy copy = {{}, At(to), own.committed_groups};
  if (reads) {
    Require(reinterpret_cast<uintptr_t>(from) % kChunkBytes == 0,
            "The source of a copy is misaligned.");
    RequireGlobal(from);
    std::memcpy(copy.bytes, from, kChunkBytes);
    counters.global_bytes += kChunkBytes;
  }
  if (card.architecture < 80) {
    std::memcpy(copy.target, copy.bytes, kChunkBytes);
    return;
  }
  Spoil(copy.target, kChunkBytes);
  own.pending.push_back(copy);
}

void CommitCopies() { ++copies_of_threads[threadIdx.x].committed_groups; }

void WaitForCopies(int pending_groups) {
  if (block_bytes == 0) return;
  CopiesOfThread& own = copies_of_threads[threadIdx.x];
  auto copy = own.pending.begin();
  for (; copy != own.pending.end() && copy->group < own.committed_groups - pending_groups; ++copy) {
    std::memcpy(copy->target, copy->bytes, kChunkBytes);
  }
  own.pending.erase(own.pending.begin(), copy);
}

void LoadMatrices(uint32_t* registers, uint32_t address, bool transposes) {
  Require(card.architecture >= 75, "ldmatrix needs sm_75.");
  GiveAddress<kChunkBytes>(address);
  if (transposes) {
    LoadMatrices<true>(registers);
  } else {
    LoadMatrices<false>(registers);
  }
}

uint32_t LoadShared(uint32_t address) {
  GiveAddress<sizeof(uint32_t)>(address);
  uint32_t word;
  std::memcpy(&word, At(address), sizeof(word));
  RunAsWarp(CountWavefronts<sizeof(uint32_t)>, nullptr);
  return word;
}

}  // namespace tfso::gpu::emulator
