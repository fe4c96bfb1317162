#include "cc/cpu/simd/kernel_grad.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/kernel_grad-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const KernelGradLoops<Real>& KernelGradLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct KernelGradLoops<float>;
template struct KernelGradLoops<double>;

}  // namespace tfso::cpu
