// How a feature's header declares its kernels, and what every kernel promises.
//
// The caller checks all sizes and owns all inputs and outputs. A kernel checks the values that it
// indexes by, and throws InvalidArgument for bad ones. Temporary memory comes from the device.
//
// On the CPU, every result has the same bits for any number of threads.
//
// On a GPU, pointers are to device memory unless their struct says otherwise. No float is summed by
// atomics, so every run gives the same bits. A kernel only queues work on the stream, unless its
// declaration says that it waits, which it must do to return a count or to refuse its input.
#pragma once

namespace tfso {
namespace cpu {
class Device;
}
namespace gpu {
class Device;
}
}  // namespace tfso

// Declares a function in both tfso::cpu and tfso::gpu, where `Device` is that namespace's own. Use
// it inside namespace tfso. A call reaches the right one by the type of its device argument.
#define TFSO_KERNEL(...) \
  namespace cpu {        \
  __VA_ARGS__;           \
  }                      \
  namespace gpu {        \
  __VA_ARGS__;           \
  }                      \
  static_assert(true)
