#include "cc/core/points/offsets.h"

#include "cc/core/exact_floats.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

void VoxelOffsets(Device& device, const VoxelOffsetsArgs& args) {
  const ExactFloats exact;  // A tiny negative number is in voxel -1.
  device.ParallelRanges(args.count, kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) args.Write(row);
  });
}

}  // namespace tfso::cpu
