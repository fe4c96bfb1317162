// A block's dynamic shared memory, and the emulator's side of the instructions that use it.
// gpu/instructions.cuh has their contracts.
//
// Whatever a card leaves undefined is NaN here: the memory when a block starts, and the target of
// an asynchronous copy until its thread has waited for it.
#pragma once

#include <cstdint>

namespace tfso::gpu::emulator {

// The most that a block can have. Some cards have more than 99 KB, but sm_86 and sm_89 do not.
constexpr int MostSharedBytes(int architecture) { return (architecture == 75 ? 64 : 99) << 10; }

// Called before each block. Copies that the last one never waited for are dropped.
void ResetSharedMemory(int bytes, int threads);

char* SharedMemory();
uint32_t SharedAddress(const void* pointer);

void CopyAsync(uint32_t to, const void* from, bool reads);
void CommitCopies();
void WaitForCopies(int pending_groups);

void LoadMatrices(uint32_t* registers, uint32_t address, bool transposes);
uint32_t LoadShared(uint32_t address);

}  // namespace tfso::gpu::emulator
