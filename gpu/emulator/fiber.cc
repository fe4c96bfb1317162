// A fiber starts with setcontext, and from then on switches with _longjmp. That is twenty times as
// quick, since it makes no system call. The fortified _longjmp would refuse to change stacks.
#undef _FORTIFY_SOURCE

#include "gpu/emulator/fiber.h"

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

// Where Pause returns to.
jmp_buf resumer;
[[maybe_unused]] const void* resumer_stack;
[[maybe_unused]] size_t resumer_stack_bytes;
void (*starting_body)();

}  // namespace

void Fiber::Start() {
  __sanitizer_finish_switch_fiber(nullptr, &resumer_stack, &resumer_stack_bytes);
  starting_body();
}

void Fiber::Resume(void (*body)()) {
  [[maybe_unused]] static void* fake_stack;
  if (_setjmp(resumer) != 0) {
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
    return;
  }
  __sanitizer_start_switch_fiber(&fake_stack, stack_, kStackBytes);
  if (has_started_) Jump(paused_at_, 1);

  has_started_ = true;
  starting_body = body;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack_;
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, Start, 0);
  setcontext(&context);
}

void Fiber::Pause() {
  [[maybe_unused]] void* fake_stack = nullptr;
  if (_setjmp(paused_at_) != 0) {
    __sanitizer_finish_switch_fiber(fake_stack, &resumer_stack, &resumer_stack_bytes);
    return;
  }
  __sanitizer_start_switch_fiber(&fake_stack, resumer_stack, resumer_stack_bytes);
  Jump(resumer, 1);
}

}  // namespace tfso::gpu::emulator
