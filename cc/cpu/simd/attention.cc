#include "cc/cpu/simd/attention.h"

#include <cmath>
#include <limits>

#define TFSO_LOOPS_FILE "cc/cpu/simd/attention-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const AttentionLoops<Real>& AttentionLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct AttentionLoops<float>;
template struct AttentionLoops<double>;

}  // namespace tfso::cpu
