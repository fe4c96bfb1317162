// The GPU kernels. Pointers are to device memory unless their struct says otherwise. No float is
// summed by atomics, so every run gives the same bits.
//
// Kernels that return a count or can refuse their input wait for the stream: Voxelize and
// FromCoords twice, and Rulebook, Prune, FindCells, FromDense and the checks once. The others
// never do.
#pragma once

#include "cc/core/arguments.h"
#include "gpu/device.h"

namespace tfso::gpu {
#include "cc/core/kernels-inl.h"
}  // namespace tfso::gpu
