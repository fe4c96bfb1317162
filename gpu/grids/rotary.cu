// A thread finds one angle of one site, and turns every head by it.
#include "cc/core/grids/rotary.h"

#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

template <class T>
void TurnAll(Device& device, RotaryArgs args) {
  ForEach(device, args.sites * args.axes * args.frequency_count, [=] __device__(int64_t i) {
    const Division by_frequency(i, args.frequency_count);
    const Division by_axis(by_frequency.quotient, args.axes);
    args.Turn<T>(by_axis.quotient, by_axis.remainder, by_frequency.remainder);
  });
}

}  // namespace

void Rotary(Device& device, const RotaryArgs& args) {
  WithType(args.dtype, [&](auto zero) { TurnAll<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
