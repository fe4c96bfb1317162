#include "cc/cpu/simd/layer_norm.h"

#include <cmath>

#define TFSO_LOOPS_FILE "cc/cpu/simd/layer_norm-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const LayerNormLoops<Real>& LayerNormLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct LayerNormLoops<float>;
template struct LayerNormLoops<double>;

}  // namespace tfso::cpu
