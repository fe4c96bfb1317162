#include "cc/core/points/offsets.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

void VoxelOffsets(Device& device, const VoxelOffsetsArgs& given) {
  const VoxelOffsetsArgs args = given;
  ForEach(device, args.count, [=] __device__(int64_t row) { args.Write(row); });
}

}  // namespace tfso::gpu
