// Comparing, thinning and joining the sites of grids.
//
// With `first` = (0, 2), (0, 5), (0, 7) and `other` = (0, 5), (0, 6):
//   Match(first, other) gives rows -1, 0, -1.
//   Prune(first, {true, false, true}) keeps coords (0, 2), (0, 7), from rows 0, 2.
//   MoveSamples(other, 3) gives coords (3, 5), (3, 6).
#pragma once

#include "cc/core/grids/grid.h"
#include "cc/core/kernel.h"

namespace tfso {

// For each row of `first`, the row of `other` with that site, or -1. Both must already be checked.
TFSO_KERNEL(void Match(Device& device, const Sites& first, const Sites& other, int64_t* rows));

// Copies the sites to `coords`, with `first_sample` added to each sample index.
TFSO_KERNEL(void MoveSamples(Device& device, const Sites& sites, int64_t first_sample,
                             int64_t* coords));

// Keeps the rows whose `keep` is true, in their order. A GPU waits once.
TFSO_KERNEL(KeptSites Prune(Device& device, const Sites& sites, const bool* keep,
                            const AllocateKept& allocate));

}  // namespace tfso
