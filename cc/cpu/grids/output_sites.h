#pragma once

#include "cc/core/grids/table.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

// Every output position that a window reaches from a site of `args.input`, which is already
// checked, as sorted rows in memory from `args.allocate_coords`.
Sites FindOutputSites(Device& device, const BuildTableArgs& args);

}  // namespace tfso::cpu
