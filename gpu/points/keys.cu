#include "gpu/points/keys.cuh"
#include "gpu/running_totals.cuh"

namespace tfso::gpu {

void NumberBoxes(Device& device, const KeySpace& given) {
  const KeySpace space = given;
  WithRunningTotals(
      device, space.box_count,
      [=] __device__(int64_t sample) {
        const SampleBox& box = space.boxes[sample];
        return box.low[0] <= box.high[0] ? box.Cells(space.cells.ndim) : 0;
      },
      [=] __device__(int64_t sample, uint64_t before, uint64_t through) {
        space.boxes[sample].first_key = before;
        if (sample == space.box_count - 1) space.census->cells = through;
      });
}

Sorted<uint64_t, int64_t> SortByCell(Device& device, Cells cells) {
  uint64_t* keys = device.Scratch<uint64_t>(cells.count);
  int64_t* order = device.Scratch<int64_t>(cells.count);
  ForEach(device, cells.count, [=] __device__(int64_t point) { order[point] = point; });
  // A key holds two columns. Each sort is stable, so among equals it keeps the order of the later
  // columns.
  for (int first = cells.ndim / 2 * 2; first >= 0; first -= 2) {
    const int columns = int(Min(2, 1 + cells.ndim - first));
    ForEach(device, cells.count, [=] __device__(int64_t i) {
      const int32_t* cell = cells[order[i]];
      uint64_t key = 0;
      for (int c = first; c < first + columns; ++c) {
        key = key << 32 | (cell[0] < 0 ? UINT32_MAX : uint32_t(int64_t{cell[c]} - INT32_MIN));
      }
      keys[i] = key;
    });
    order = SortPairs(device, keys, order, cells.count, 32 * columns).values;
  }
  WithRunningTotals(
      device, cells.count,
      [=] __device__(int64_t i) {
        const int32_t* cell = cells[order[i]];
        if (i == 0 || cell[0] < 0) return 0u;
        const int32_t* above = cells[order[i - 1]];
        bool differs = false;
        for (int c = 0; c <= cells.ndim; ++c) differs = differs || cell[c] != above[c];
        return differs ? 1u : 0u;
      },
      [=] __device__(int64_t i, uint64_t, uint64_t through) { keys[i] = through; });
  return {keys, order};
}

}  // namespace tfso::gpu
