// The emulator's side of the arithmetic in gpu/instructions.cuh, which has the contracts.
//
// Products are added in float32, rounding to nearest. A card adds them in an order and with a
// rounding of its own, so its last bits may differ.
#pragma once

#include <cstdint>

namespace tfso::gpu::emulator {

// T is Float16, BFloat16 or float.
template <class T>
void MultiplyAdd(float* sums, const uint32_t* a, uint32_t b0, uint32_t b1);

void MultiplyAddHalfDepth(float* sums, uint32_t a0, uint32_t a1, uint32_t b);

uint32_t RoundToTf32(uint32_t bits);

}  // namespace tfso::gpu::emulator
