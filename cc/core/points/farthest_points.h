// Farthest-point sampling. It starts at a sample's first real point, and then always takes the
// point that is farthest from all taken so far. The lower index wins a tie, and none is taken
// twice.
//
// Of the points 5, 1, 3 and 9 on a line, it takes the indices 0, 1, 3 and 2.
//
// Distances are worked out as in neighbors.h, so every device takes the same points.
#pragma once

#include "cc/core/kernel.h"
#include "cc/core/points/clouds.h"

namespace tfso {

// There is at least one sample, and `count` is at least 1. `indices` is [samples, count]. Each
// counts from the start of its sample, and -1 follows when a sample has no more points.
TFSO_KERNEL(void FarthestPoints(Device& device, const Clouds& clouds, int64_t count,
                                int64_t* indices));

}  // namespace tfso
