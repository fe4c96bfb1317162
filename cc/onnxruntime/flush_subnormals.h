// TensorFlow runs every op with subnormal numbers taken as zero. The same bits need the same mode.
#pragma once

#include <cfenv>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tfso::ort {

// For this thread, while the object lives. A parallel loop hands the mode on to its workers.
class FlushSubnormals {
 public:
  FlushSubnormals() {
    std::fegetenv(&before_);
    std::fesetround(FE_TONEAREST);
#ifdef __x86_64__
    constexpr unsigned kFlushResults = 1 << 15, kFlushOperands = 1 << 6;
    _mm_setcsr(_mm_getcsr() | kFlushResults | kFlushOperands);
#else
    constexpr uint64_t kFlushToZero = 1 << 24;
    uint64_t control;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    asm volatile("msr fpcr, %0" : : "r"(control | kFlushToZero));
#endif
  }
  FlushSubnormals(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_;
};

}  // namespace tfso::ort
