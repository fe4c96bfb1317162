#include "cc/cpu/simd/farthest_points.h"

#include <cstddef>

#define TFSO_LOOPS_FILE "cc/cpu/simd/farthest_points-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const FarthestLoops& FarthestLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
