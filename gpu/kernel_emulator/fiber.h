// A function with a stack of its own, which can pause and be resumed.
#pragma once

#include <setjmp.h>

#include <cstddef>

// A warp instruction takes 32 switches, so x86-64 has a few instructions for that, inline. Other
// processors use the C library, as does any build with AddressSanitizer, which must be told of
// each.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define TFSO_SWITCHES_INLINE
#endif

namespace tfso::gpu::emulator {

// Fibers must be static, which makes them start as zeros. The thread's own stack is represented by
// a fiber too: any that is switched from before it has been switched to.
class Fiber {
 public:
  // Pauses this fiber, which must be the one running, until another switches to it. If `next` has
  // never run, it starts `body`, which must never return.
  void SwitchTo(Fiber& next, void (*body)());

 private:
  static constexpr size_t kStackBytes = 64 << 10;

#ifdef TFSO_SWITCHES_INLINE
  struct Registers {
    void* instruction;
    void* stack;
    void* frame;
  } paused_at_;
#else
  static void Start();
  void Enter(void (*body)());

  bool has_started_;
  jmp_buf paused_at_;
  // The stack that it really runs on, for AddressSanitizer.
  const void* stack_bottom_;
  size_t stack_bytes_;
#endif
  alignas(64) char stack_[kStackBytes];
};

#ifdef TFSO_SWITCHES_INLINE
inline void Fiber::SwitchTo(Fiber& next, void (*body)()) {
  Registers* from = &paused_at_;
  Registers* to = &next.paused_at_;
  if (to->instruction == nullptr) {
    // A function expects a return address on its stack. That of `body` is null.
    *to = {reinterpret_cast<void*>(body), next.stack_ + kStackBytes - sizeof(void*), nullptr};
  }
  // The compiler saves whichever of the other registers it needs, since all are named as changed.
  asm volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rax, (%0)\n"
      "movq %%rsp, 8(%0)\n"
      "movq %%rbp, 16(%0)\n"
      "movq 8(%1), %%rsp\n"
      "movq 16(%1), %%rbp\n"
      "jmpq *(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
}
#endif

}  // namespace tfso::gpu::emulator
