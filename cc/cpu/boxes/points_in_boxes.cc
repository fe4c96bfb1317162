#include "cc/core/boxes/points_in_boxes.h"

#include <utility>
#include <vector>

#include "cc/cpu/boxes/bounds_tree.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

void PointsInBoxes(Device& device, const PointsInBoxesArgs& args) {
  RotatedBox<double>* measured = device.Scratch<RotatedBox<double>>(args.box_count);
  for (int64_t sample = 0; sample < args.batch; ++sample) {
    std::vector<BoundsTree::Item> items;
    for (uint32_t box = 0; box < args.box_count; ++box) {
      measured[box] = ReadHolder(args.boxes, sample * args.box_count + box);
      if (CanHold(measured[box])) items.push_back({BoundsOf(measured[box]), box});
    }
    const BoundsTree tree(std::move(items));
    const int64_t start = sample * args.point_count;
    device.ParallelRanges(args.point_count, kRowGrain, [&](int64_t begin, int64_t end) {
      for (int64_t row = start + begin; row < start + end; ++row) {
        const Point point = args.PointAt(row);
        int64_t first = args.box_count;
        tree.Search({{point.x, point.y}, {point.x, point.y}}, [&](uint32_t box) {
          if (box < first && Holds(measured[box], point)) first = box;
        });
        args.output[row] = first < args.box_count ? first : -1;
      }
    });
  }
}

}  // namespace tfso::cpu
