#include "gpu/points/keys.cuh"
#include "gpu/running_totals.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

Slots SlotsOfSamples(Device& device, Cells cells, int64_t samples) {
  if (samples <= cells.count) return {samples, nullptr};
  uint32_t* keys = device.Scratch<uint32_t>(cells.count);
  ForEach(device, cells.count,
          [=] __device__(int64_t point) { keys[point] = uint32_t(Max(0, cells[point][0])); });
  return {cells.count, SortPairs(device, keys, keys, cells.count, BitWidth(samples - 1)).keys};
}

}  // namespace

void NumberBoxes(Device& device, const KeySpace& given) {
  const KeySpace space = given;
  WithRunningTotals(
      device, space.slots.count,
      [=] __device__(int64_t slot) {
        const SampleBox& box = space.boxes[slot];
        return box.low[0] <= box.high[0] ? box.Cells(space.cells.ndim) : 0;
      },
      [=] __device__(int64_t slot, uint64_t before, uint64_t through) {
        space.boxes[slot].first_key = before;
        if (slot == space.slots.count - 1) space.census->cells = through;
      });
}

KeySpace WithAllSamples(Device& device, const KeySpace& given, int64_t samples) {
  const Slots slots = SlotsOfSamples(device, given.cells, samples);
  const KeySpace space{given.cells, slots, device.Scratch<SampleBox>(slots.count), given.census};
  ForEach(device, slots.count, [=] __device__(int64_t slot) { space.Clear(slot); });
  FillBoxes(device, space, [] __device__(int64_t, int32_t*) {});
  return space;
}

}  // namespace tfso::gpu
