#include "cc/cpu/simd/rotated_overlaps.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/rotated_overlaps-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const RotatedLoops& RotatedLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
