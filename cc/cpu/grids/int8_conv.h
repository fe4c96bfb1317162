#pragma once

#include "cc/core/grids/int8_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/int8_conv.h"

namespace tfso::cpu {

// With given loops, so that a test can compare every instruction set in one process.
void Int8Conv(Device& device, const Int8ConvArgs& args, const Int8Loops& simd);

}  // namespace tfso::cpu
