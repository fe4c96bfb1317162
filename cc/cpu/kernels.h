// The CPU kernels. Every result has the same bits for any number of threads.
#pragma once

#include "cc/core/arguments.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {
#include "cc/core/kernels-inl.h"
}  // namespace tfso::cpu
