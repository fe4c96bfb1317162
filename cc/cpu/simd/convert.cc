#include "cc/cpu/simd/convert.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/convert-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const ConvertLoops& ConvertLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
