#include "cc/cpu/simd/rows.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/rows-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const RowLoops& RowLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
