// The most frequent value among the points of a site, channel by channel.
//
// Of the values 7, 3, 7, 3, 9 the mode is 3, since the smallest wins a tie. Point 1 is the first
// that has it.
#pragma once

#include <cstring>

#include "cc/core/float_values.h"
#include "cc/core/points/features.h"

namespace tfso {

// Sorts as the values do. Both zeros are one value, and so are all NaNs, which come last.
TFSO_SHARED uint64_t ValueKey(double value) {
  if (value != value) return UINT64_MAX;
  uint64_t bits = 0;
  if (value != 0) memcpy(&bits, &value, sizeof(bits));
  constexpr uint64_t kSign = uint64_t{1} << 63;
  return bits & kSign ? ~bits : bits | kSign;
}

// Writes to `winners`, which is [sites, channels], the first point that has the mode, or -1 for a
// site with no point. A `site` out of range is treated as ReducePoints does.
TFSO_KERNEL(void FindModes(Device& device, const PointMap& map, const void* values,
                           int64_t* winners));

}  // namespace tfso
