// A thread tries every box for its point. A warp's threads read the same box, in one access.
#include "cc/core/boxes/points_in_boxes.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

void PointsInBoxes(Device& device, const PointsInBoxesArgs& given) {
  const PointsInBoxesArgs args = given;
  RotatedBox<double>* measured = device.Scratch<RotatedBox<double>>(args.batch, args.box_count);
  ForEach(device, args.batch * args.box_count,
          [=] __device__(int64_t row) { measured[row] = args.boxes.Rotated(row); });
  ForEach(device, args.batch * args.point_count, [=] __device__(int64_t row) {
    const Point point = args.PointAt(row);
    const RotatedBox<double>* of_sample =
        measured + Division(row, args.point_count).quotient * args.box_count;
    int64_t box = 0;
    while (box < args.box_count && !(Holds(of_sample[box], point) && CanHold(of_sample[box])))
      ++box;
    args.output[row] = box < args.box_count ? box : -1;
  });
}

}  // namespace tfso::gpu
