// Keeps kernels out of host memory, which page protection cannot do, and counts the bytes of
// device memory that they load and store.
//
// The .cu files are compiled with -fsanitize=kernel-address, in the mode in which the compiler
// calls a function before each load and store and leaves it to us to define that function.
#pragma once

#include <string>

namespace fake_gpu {

// Until the stop, it is a fault if this thread touches anything but the GPU's memory and this
// library's static memory. `op` must stay alive for that long.
void WatchKernel(int gpu, const std::string& op);
void StopWatchingKernel();

// For reads that the emulator makes on a kernel's behalf, in code that is not watched.
void RequireInKernelArena(const void* address);

}  // namespace fake_gpu
