// A fiber starts with setcontext, and from then on switches with _longjmp. That is twenty times as
// quick, since it makes no system call. The fortified _longjmp would refuse to change stacks.
#undef _FORTIFY_SOURCE

#include "gpu/kernel_emulator/fiber.h"

#ifndef TFSO_SWITCHES_INLINE

#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
// The sanitizer's own _longjmp would wipe what it knows of the stack that is left. This is the same
// function of the C library, under a name that it does not intercept.
#include <dlfcn.h>
static const auto Jump = reinterpret_cast<void (*)(jmp_buf, int)>(
    dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "_longjmp"));
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
static constexpr auto Jump = _longjmp;
#endif

namespace tfso::gpu::emulator {
namespace {

Fiber* last_paused;
void (*starting_body)();

}  // namespace

void Fiber::Start() {
  __sanitizer_finish_switch_fiber(nullptr, &last_paused->stack_bottom_, &last_paused->stack_bytes_);
  starting_body();
}

void Fiber::Enter(void (*body)()) {
  starting_body = body;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack_;
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, Start, 0);
  setcontext(&context);
}

void Fiber::SwitchTo(Fiber& next, void (*body)()) {
  [[maybe_unused]] void* fake_stack = nullptr;
  has_started_ = true;
  last_paused = this;
  if (_setjmp(paused_at_) != 0) {
    __sanitizer_finish_switch_fiber(fake_stack, &last_paused->stack_bottom_,
                                    &last_paused->stack_bytes_);
    return;
  }
  if (next.has_started_) {
    __sanitizer_start_switch_fiber(&fake_stack, next.stack_bottom_, next.stack_bytes_);
    Jump(next.paused_at_, 1);
  }
  __sanitizer_start_switch_fiber(&fake_stack, next.stack_, kStackBytes);
  next.Enter(body);
}

}  // namespace tfso::gpu::emulator

#endif  // TFSO_SWITCHES_INLINE
