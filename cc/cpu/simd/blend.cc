#include "cc/cpu/simd/blend.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/blend-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const BlendLoops<Real>& BlendLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct BlendLoops<float>;
template struct BlendLoops<double>;

}  // namespace tfso::cpu
