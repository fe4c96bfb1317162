// Stands in for gpu/sort.cu. Like CUB, it looks at no bit above `bits`.
#include "gpu/sort.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "cc/core/grids/keys.h"
#include "gpu/kernel_emulator/stream.h"

namespace tfso::gpu {

template <class Key, class Value>
Key* Sort(Device& device, const Key* keys, const Value* values, int64_t count, int bits,
          Value* sorted_values) {
  Key* sorted = device.Scratch<Key>(count);
  if (count == 0) return sorted;
  emulator::RequireOnDevice(device.stream(), keys, "the keys of a sort");
  emulator::RequireOnDevice(device.stream(), values, "the values of a sort");
  emulator::RequireOnDevice(device.stream(), sorted_values, "the result of a sort");
  // CUB sorts what one block can hold in a single launch: 19 four-byte items for each of 256
  // threads.
  const bool is_short = count <= 256 * int64_t{19 * 4 / sizeof(Key)};
  emulator::Queue(device.stream(), is_short ? "short_sort" : "sort", (bits + 7) / 8, [=] {
    const uint64_t mask = bits == 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return (keys[a] & mask) < (keys[b] & mask); });
    for (int64_t i = 0; i < count; ++i) {
      sorted[i] = keys[order[i]];
      sorted_values[i] = values[order[i]];
    }
  });
  return sorted;
}

template uint64_t* Sort(Device&, const uint64_t*, const int64_t*, int64_t, int, int64_t*);
template uint32_t* Sort(Device&, const uint32_t*, const uint32_t*, int64_t, int, uint32_t*);

void AccumulateShort(Device& device, uint64_t* values, int count) {
  emulator::RequireOnDevice(device.stream(), values, "the values of a scan");
  emulator::Queue(device.stream(), "scan", 0, [=] {
    std::partial_sum(values, values + count, values,
                     [](uint64_t a, uint64_t b) { return std::min(a + b, kMaxCells); });
  });
}

}  // namespace tfso::gpu
