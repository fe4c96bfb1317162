#include "cc/cpu/simd/nonzero_conv.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/nonzero_conv-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

const NonzeroLoops& NonzeroLoops::Get() { return TFSO_FOR_CHOSEN_ISA(kLoops); }

}  // namespace tfso::cpu
