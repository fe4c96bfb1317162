// Keeps kernels out of host memory, which page protection cannot do.
//
// The .cu files are compiled with -fsanitize=kernel-address, in the mode in which the compiler
// calls a function before each load and store and leaves it to us to define that function.
#pragma once

#include <string>

namespace simulator {

// Until the stop, it is a fault if this thread touches anything but the GPU's memory and this
// library's static memory. `op` must stay alive for that long.
void WatchKernel(int gpu, const std::string& op);
void StopWatchingKernel();

}  // namespace simulator
