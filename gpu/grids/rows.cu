#include "cc/core/grids/rows.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

// Gathers in units of Word. Returns false, having done nothing, unless the rows and both buffers
// are aligned to that.
template <class Word>
bool Gather(Device& device, GatherRowsArgs args) {
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const int64_t words = bytes / sizeof(Word);
  if ((bytes | uintptr_t(args.values) | uintptr_t(args.output)) % sizeof(Word)) return false;
  ForEach(device, args.outputs * words, [=] __device__(int64_t i) {
    const Division at(i, words);
    const int64_t row = args.rows[at.quotient * args.row_step];
    Word word{};
    if (row >= 0 && row < args.inputs) {
      word = static_cast<const Word*>(args.values)[row * words + at.remainder];
    }
    static_cast<Word*>(args.output)[i] = word;
  });
  return true;
}

template <class T>
void Scatter(Device& device, const ScatterRowsArgs& args) {
  const int64_t outputs = args.outputs;
  const int64_t channels = args.channels;
  T* output = static_cast<T*>(args.output);
  device.Zero(output, outputs * channels * sizeof(T));
  bool adds = false;
  for (const PlacedRows source : args.sources) {
    ForEach(device, source.count * channels, [=] __device__(int64_t i) {
      const Division at(i, channels);
      const int64_t row = source.rows[at.quotient];
      if (row < 0 || row >= outputs) return;
      const T value = static_cast<const T*>(source.values)[i];
      T& sum = output[row * channels + at.remainder];
      sum = adds ? T(RealOf<T>(sum) + RealOf<T>(value)) : value;
    });
    adds = true;
  }
}

}  // namespace

void GatherRows(Device& device, const GatherRowsArgs& args) {
  if (Gather<uint4>(device, args)) return;
  if (Gather<uint32_t>(device, args)) return;
  Gather<uint16_t>(device, args);
}

void ScatterRows(Device& device, const ScatterRowsArgs& args) {
  WithType(args.dtype, [&](auto zero) { Scatter<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
