#include "cc/cpu/simd/pool.h"

#define TFSO_LOOPS_FILE "cc/cpu/simd/pool-inl.h"
#include "cc/cpu/simd/each_isa.h"

namespace tfso::cpu {

template <class Real>
const PoolLoops<Real>& PoolLoops<Real>::Get() {
  return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
}

template struct PoolLoops<float>;
template struct PoolLoops<double>;

}  // namespace tfso::cpu
