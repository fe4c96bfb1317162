#include "cc/core/grids/rotary.h"

#include "cc/cpu/device.h"

namespace tfso::cpu {

void Rotary(Device& device, const RotaryArgs& args) {
  const int64_t grain = StreamGrain(3 * args.heads * args.depth() * SizeOf(args.dtype));
  WithType(args.dtype, [&](auto zero) {
    device.ParallelRanges(args.sites, grain, [args](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t axis = 0; axis < args.axes; ++axis) {
          for (int64_t f = 0; f < args.frequency_count; ++f) {
            args.Turn<decltype(zero)>(row, axis, f);
          }
        }
      }
    });
  });
}

}  // namespace tfso::cpu
