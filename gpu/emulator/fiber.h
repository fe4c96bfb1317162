// A function with a stack of its own, which can pause and be resumed.
#pragma once

#include <setjmp.h>

#include <cstddef>

namespace tfso::gpu::emulator {

class Fiber {
 public:
  // Runs the fiber until it pauses. The first call starts `body`, which must never return.
  void Resume(void (*body)());
  // Called by the fiber itself. Returns from its Resume.
  void Pause();

 private:
  static void Start();

  static constexpr size_t kStackBytes = 64 << 10;

  bool has_started_;
  jmp_buf paused_at_;
  alignas(64) char stack_[kStackBytes];
};

}  // namespace tfso::gpu::emulator
