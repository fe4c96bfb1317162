#include "cc/cpu/simd/gelu.h"

#include "cc/core/grids/gelu.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/gelu-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const GeluLoops& GeluLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
