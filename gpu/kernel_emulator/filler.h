// What tests fill new memory with, so that a value that was never written shows.
#pragma once

#include <cstdint>

namespace tfso::gpu {

// Repeated, it is NaN in every float type. As an integer it is no value that a kernel means: not
// -1, kAbsent or kNoFault, and not negative, which would pass for a dropped point.
constexpr uint16_t kFiller = 0x7ffe;

}  // namespace tfso::gpu
