#include "cc/cpu/simd/sparse_conv.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/sparse_conv-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const ConvLoops<Real>& ConvLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct ConvLoops<float>;
template struct ConvLoops<double>;

}  // namespace tfso::cpu
