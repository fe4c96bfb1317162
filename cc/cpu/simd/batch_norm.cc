#include "cc/cpu/simd/batch_norm.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/batch_norm-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const BatchNormLoops<Real>& BatchNormLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct BatchNormLoops<float>;
template struct BatchNormLoops<double>;

}  // namespace tfso::cpu
