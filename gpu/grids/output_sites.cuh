#pragma once

#include "cc/core/grids/table.h"
#include "gpu/device.h"

namespace tfso::gpu {

// Checks the input's sites, and writes every site that they reach. Waits once, for their count.
Sites FindOutputSites(Device& device, const BuildTableArgs& args);

}  // namespace tfso::gpu
