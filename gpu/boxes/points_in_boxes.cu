// A thread tries every box for its point. A warp's threads read the same box, in one access.
#include "cc/core/boxes/points_in_boxes.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

void PointsInBoxes(Device& device, const PointsInBoxesArgs& given) {
  const PointsInBoxesArgs args = given;
  RotatedBox<double>* measured = device.Scratch<RotatedBox<double>>(args.batch, args.box_count);
  // For each sample, where the padding at the end of its boxes starts.
  int64_t* ends = device.Scratch<int64_t>(args.batch);
  device.Zero(ends, args.batch * sizeof(int64_t));
  ForEach(device, args.batch * args.box_count, [=] __device__(int64_t row) {
    const Division at(row, args.box_count);
    measured[row] = ReadHolder(args.boxes, row);
    if (CanHold(measured[row])) Raise(ends + at.quotient, at.remainder + 1);
  });
  ForEach(device, args.batch * args.point_count, [=] __device__(int64_t row) {
    const Point point = args.PointAt(row);
    const int64_t sample = Division(row, args.point_count).quotient;
    const RotatedBox<double>* of_sample = measured + sample * args.box_count;
    const int64_t end = ends[sample];
    int64_t box = 0;
    while (box < end && !(Holds(of_sample[box], point) && CanHold(of_sample[box]))) ++box;
    args.output[row] = box < end ? box : -1;
  });
}

}  // namespace tfso::gpu
