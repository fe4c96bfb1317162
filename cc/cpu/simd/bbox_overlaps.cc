#include "cc/cpu/simd/bbox_overlaps.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/bbox_overlaps-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const OverlapLoops<Real>& OverlapLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct OverlapLoops<float>;
template struct OverlapLoops<double>;

}  // namespace tfso::cpu
