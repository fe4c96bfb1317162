// Small kernels that check the emulator itself. Usage: emulated CASE ARCHITECTURE.
#include <cstdio>
#include <map>
#include <string>

#include "gpu/instructions.cuh"
#include "gpu/kernel_emulator/counters.h"

#define EXPECT(condition) emulator::Require(condition, "Expected " #condition)

namespace tfso::gpu {
namespace {

using emulator::counters;

constexpr int kSharedBytes = 4096;
constexpr uint32_t kPoison = 0x7ffe7ffe;
constexpr unsigned kAllLanes = 0xffffffff;

// Word i is i + 1.
alignas(16) uint32_t source[kSharedBytes / 4];

int Lane() { return threadIdx.x % 32; }
uint32_t Address(int offset) { return SharedAddress(SharedMemory()) + offset; }
uint32_t& Word(int offset) { return *reinterpret_cast<uint32_t*>(SharedMemory() + offset); }

// By default there are two blocks, since one runs its lanes forwards and the other backwards.
void Run(void (*kernel)(), int blocks = 2, int threads = 32, int shared_bytes = kSharedBytes) {
  const auto thread = [](const void* argument) { (*static_cast<void (*const*)()>(argument))(); };
  counters = {};
  emulator::Launch(nullptr, {thread, blocks, threads, true, shared_bytes}, &kernel, sizeof(kernel));
}

// Each lane has 16 bytes in each slot of shared memory.
int OffsetOf(int slot) { return slot * 512 + Lane() * 16; }
void CopySlot(int slot) { CopyAsync(Address(OffsetOf(slot)), source + OffsetOf(slot) / 4, true); }
bool HasLanded(int slot) { return Word(OffsetOf(slot) + 12) == source[OffsetOf(slot) / 4 + 3]; }

void CopiesLandAtTheirWait() {
  EXPECT(Word(OffsetOf(0)) == kPoison);
  Word(OffsetOf(0)) = 7;
  CopySlot(0);
  EXPECT(Word(OffsetOf(0)) == kPoison);
  WaitForCopies<0>();  // It is in no group yet.
  CommitCopies();
  __syncthreads();
  EXPECT(!HasLanded(0));
  if (Lane() == 0) WaitForCopies<0>();
  __syncthreads();
  EXPECT(HasLanded(0) == (Lane() == 0));
  // The other lanes' copies are left pending, and must not land in the next block.
}

void WaitsCountGroups() {
  CopySlot(0);
  CopySlot(1);
  CommitCopies();
  CopySlot(2);
  CommitCopies();
  CommitCopies();
  WaitForCopies<3>();
  EXPECT(!HasLanded(0) && !HasLanded(1));
  WaitForCopies<2>();
  EXPECT(HasLanded(0) && HasLanded(1) && !HasLanded(2));
  WaitForCopies<1>();
  EXPECT(HasLanded(2));
}

void CopiesLandAtOnce() {
  CopySlot(0);
  EXPECT(HasLanded(0));
}

void CopiesThatDoNotReadWriteZeros() {
  Run([] {
    const bool reads = Lane() < 5;
    CopyAsync(Address(OffsetOf(0)), reads ? source : nullptr, reads);
    CommitCopies();
    WaitForCopies<0>();
    EXPECT(Word(OffsetOf(0) + 12) == (reads ? source[3] : 0));
  });
  EXPECT(counters.global_bytes == 2 * 5 * 16);
}

void Shuffles() {
  const int thread = threadIdx.x;
  const int first = thread - Lane();
  EXPECT(__shfl_sync(kAllLanes, thread, 3) == first + 3);
  EXPECT(__shfl_sync(kAllLanes, thread, Lane() + 33) == first + (Lane() + 1) % 32);
  EXPECT(__shfl_xor_sync(kAllLanes, thread + 0.1, 5) == (thread ^ 5) + 0.1);
  EXPECT(__shfl_up_sync(kAllLanes, thread, 4) == (Lane() < 4 ? thread : thread - 4));
  EXPECT(__shfl_down_sync(kAllLanes, thread, 4) == (Lane() < 28 ? thread + 4 : thread));
  EXPECT(__ballot_sync(kAllLanes, thread % 3 == 0) == (first == 0 ? 0x49249249 : 0x92492492));
}

template <int kPitch>
void LoadWords() {
  LoadShared(Address(Lane() * kPitch));
}

template <int kPitch, bool kTransposes = false>
void LoadRows() {
  uint32_t registers[4];
  LoadMatrices<kTransposes>(registers, Address(Lane() * kPitch));
}

bool Takes(void (*kernel)(), int wavefronts, int ideal) {
  Run(kernel, 1);
  return counters.wavefronts == wavefronts && counters.ideal_wavefronts == ideal;
}

void BankConflicts() {
  EXPECT(Takes(LoadWords<0>, 1, 1));
  EXPECT(Takes(LoadWords<4>, 1, 1));
  EXPECT(Takes(LoadWords<8>, 2, 1));
  EXPECT(Takes(LoadWords<12>, 1, 1));
  EXPECT(Takes(LoadWords<128>, 32, 1));
  EXPECT(Takes(LoadRows<16>, 4, 4));
  EXPECT(Takes(LoadRows<64>, 16, 4));
  EXPECT(Takes(LoadRows<80>, 4, 4));
  EXPECT(Takes(LoadRows<128, true>, 32, 4));
  EXPECT(Takes([] { CopySlot(0); }, 4, 4));
  EXPECT(Takes([] { CopyAsync(Address(Lane() * 32), source, true); }, 8, 4));
}

// Small integers, whose products and sums are exact in every type.
float Left(int row, int k) { return (row * 7 + k * 3) % 11 - 5; }
float Right(int k, int column) { return (k * 5 + column * 2) % 13 - 6; }

// The factors go through shared memory as rows of 32 and 16 bytes, as a real kernel's would.
template <class T>
void Multiplies() {
  constexpr int kDepth = 32 / sizeof(T);
  T* left = reinterpret_cast<T*>(SharedMemory());
  T* right = reinterpret_cast<T*>(SharedMemory() + 512);
  for (int i = Lane(); i < 16 * kDepth; i += 32) left[i] = T(Left(i / kDepth, i % kDepth));
  for (int i = Lane(); i < kDepth * 8; i += 32) right[i] = T(Right(i / 8, i % 8));
  __syncthreads();

  uint32_t a[4];
  uint32_t b[4];
  LoadMatrices<false>(a, Address(Lane() % 16 * 32 + Lane() / 16 * 16));
  if (sizeof(T) == 2) {
    LoadMatrices<true>(b, SharedAddress(right + Lane() % 16 * 8));
  } else {
    constexpr uint32_t kIgnoredBits = 0x1fff;
    b[0] = LoadShared(SharedAddress(right + Lane() % 4 * 8 + Lane() / 4)) | kIgnoredBits;
    b[1] = LoadShared(SharedAddress(right + (Lane() % 4 + 4) * 8 + Lane() / 4));
    a[2] |= kIgnoredBits;
  }
  float sums[4] = {0, 1, 2, 3};
  MultiplyAdd<T>(sums, a, b[0], b[1]);
  for (int i = 0; i < 4; ++i) {
    const int row = Lane() / 4 + i / 2 * 8;
    const int column = Lane() % 4 * 2 + i % 2;
    float expected = i;
    for (int k = 0; k < kDepth; ++k) expected += Left(row, k) * Right(k, column);
    EXPECT(sums[i] == expected);
  }
}

template <class T>
void MultiplyZeros() {
  float sums[4] = {};
  MultiplyAdd<T>(sums, {0, 0, 0, 0}, 0, 0);
}

void CountsMultiplyAdds() {
  const auto as_many_as_its_index = [] {
    for (unsigned i = 0; i < blockIdx.x; ++i) MultiplyZeros<Float16>();
  };
  constexpr int kOfTwoWarps = 2 * 16 * 8 * 16;
  Run(as_many_as_its_index, 3, 64);
  EXPECT(counters.multiply_adds == 3 * kOfTwoWarps);
  // A launch that does not multiply leaves the record alone.
  emulator::RunKernel({[](const void*) {}, 5, 32, true}, source, 0);
  EXPECT(counters.blocks == 3);
  for (int b = 0; b < 3; ++b) EXPECT(counters.multiply_adds_of_blocks[b] == b * kOfTwoWarps);
}

void RoundsToTf32() {
  EXPECT(RoundToTf32(0x3f800fff) == 0x3f800000);
  EXPECT(RoundToTf32(0x3f801000) == 0x3f802000);
  EXPECT(RoundToTf32(0xbf801000) == 0xbf802000);
  EXPECT(RoundToTf32(0x7f7fffff) == 0x7f800000);
  EXPECT(RoundToTf32(0xff800000) == 0xff800000);
  EXPECT(isnan(BitCast<float>(RoundToTf32(0x7fffffff))));
}

void LimitsSharedMemory() {
  const int limit = emulator::card.architecture == 75 ? 64 << 10 : 99 << 10;
  Run([] {}, 1, 32, limit);
  EXPECT(cudaGetLastError() == cudaSuccess);
  Run([] { EXPECT(false); }, 1, 32, limit + 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
}

void PartOfAWarpLoads() {
  if (Lane() != 9) LoadWords<4>();
}

void OneWarpOfTwoWaits() {
  if (threadIdx.x < 32) __syncthreads();
}

const std::map<std::string, void (*)()> kCases = {
    {"copies_land_at_their_wait", [] { Run(CopiesLandAtTheirWait); }},
    {"waits_count_groups", [] { Run(WaitsCountGroups); }},
    {"copies_land_at_once", [] { Run(CopiesLandAtOnce); }},
    {"zero_fill", CopiesThatDoNotReadWriteZeros},
    {"shuffles", [] { Run(Shuffles, 2, 64); }},
    {"bank_conflicts", BankConflicts},
    {"float16", [] { Run(Multiplies<Float16>); }},
    {"bfloat16", [] { Run(Multiplies<BFloat16>); }},
    {"tf32", [] { Run(Multiplies<float>); }},
    {"counts_multiply_adds", CountsMultiplyAdds},
    {"rounds_to_tf32", [] { Run(RoundsToTf32); }},
    {"limits_shared_memory", LimitsSharedMemory},

    {"misaligned_target", [] { Run([] { CopyAsync(Address(8), source, true); }); }},
    {"misaligned_source", [] { Run([] { CopyAsync(Address(0), source + 1, true); }); }},
    {"misaligned_rows", [] { Run(LoadRows<8>); }},
    {"misaligned_word", [] { Run(LoadWords<2>); }},
    {"copy_past_the_end", [] { Run([] { CopyAsync(Address(kSharedBytes), source, true); }); }},
    {"rows_past_the_end", [] { Run(LoadRows<256>); }},
    {"word_before_the_start", [] { Run([] { LoadShared(Address(-4)); }); }},
    {"store_past_the_end", [] { Run([] { Word(kSharedBytes) = 0; }); }},
    {"source_past_the_end", [] { Run([] { CopyAsync(Address(0), std::end(source), true); }); }},
    {"part_of_a_warp", [] { Run(PartOfAWarpLoads); }},
    {"mixed_instructions", [] { Run([] { Lane() < 9 ? LoadRows<16>() : LoadRows<16, true>(); }); }},
    {"part_of_a_block", [] { Run(OneWarpOfTwoWaits, 1, 64); }},
    {"only_multiplies", [] { Run(MultiplyZeros<Float16>); }},
};

}  // namespace
}  // namespace tfso::gpu

int main(int, char** arguments) {
  using namespace tfso::gpu;
  for (size_t i = 0; i < std::size(source); ++i) source[i] = i + 1;
  emulator::card.architecture = std::stoi(arguments[2]);
  kCases.at(arguments[1])();
  EXPECT(cudaGetLastError() == cudaSuccess);
}
