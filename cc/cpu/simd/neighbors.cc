#include "cc/cpu/simd/neighbors.h"

#include "cc/core/points/neighbors.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/neighbors-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const NeighborLoops& NeighborLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
