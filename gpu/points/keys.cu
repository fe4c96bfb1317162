#include "gpu/points/keys.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {

KeySpace EmptyKeySpace(Device& device, int ndim, Slots slots) {
  SampleBox* boxes = device.Scratch<SampleBox>(slots.count);
  ForEach(device, slots.count, [=] __device__(int64_t i) {
    boxes[i] = SampleBox::Empty(slots.samples ? slots.samples[i * slots.stride] : i);
  });
  return {ndim, slots, boxes, device.Scratch<uint64_t>(slots.count)};
}

void NumberBoxes(Device& device, const KeySpace& given) {
  const KeySpace space = given;
  ForEach(device, space.slots.count, [=] __device__(int64_t i) {
    const SampleBox& box = space.boxes[i];
    space.ends[i] = box.low[0] <= box.high[0] ? box.Cells(space.ndim) : 0;
  });
  Accumulate(device, space.ends, space.slots.count);
  ForEach(device, space.slots.count,
          [=] __device__(int64_t i) { space.boxes[i].first_key = i ? space.ends[i - 1] : 0; });
}

const uint64_t* CountDistinct(Device& device, const uint64_t* sorted, int64_t count,
                              uint64_t limit) {
  uint64_t* distinct = device.Scratch<uint64_t>(count);
  ForEach(device, count, [=] __device__(int64_t i) {
    const bool is_new = sorted[i] < limit && (i == 0 || sorted[i] != sorted[i - 1]);
    distinct[i] = is_new ? 1 : 0;
  });
  Accumulate(device, distinct, count);
  return distinct;
}

}  // namespace tfso::gpu
