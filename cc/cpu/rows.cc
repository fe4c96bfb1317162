#include "cc/cpu/kernels.h"
#include "cc/cpu/simd/microkernels.h"

namespace tfso::cpu {
namespace {

int64_t RowsBefore(const PlacedRows& source, int64_t output_row) {
  return PartitionPoint(source.count, [&](int64_t i) { return source.rows[i] < output_row; });
}

// Adds the rows that rise through [begin, end).
template <class T>
void AddPlaced(const PlacedRows& source, int64_t begin, int64_t end, int64_t channels, T* output) {
  for (int64_t i = RowsBefore(source, begin);
       i < source.count && source.rows[i] >= begin && source.rows[i] < end; ++i) {
    const T* __restrict term = static_cast<const T*>(source.values) + i * channels;
    T* sum = output + source.rows[i] * channels;
    for (int64_t c = 0; c < channels; ++c) sum[c] = T(RealOf<T>(sum[c]) + RealOf<T>(term[c]));
    begin = source.rows[i] + 1;
  }
}

}  // namespace

void GatherRows(Device& device, const GatherRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const bool bypass_cache = OutgrowsCache((args.outputs + Min(args.inputs, args.outputs)) * bytes);
  device.ParallelRanges(args.outputs, StreamGrain(bytes + 8), [&](int64_t begin, int64_t end) {
    Simd().gather({static_cast<const char*>(args.values), args.inputs,
                   static_cast<char*>(args.output) + begin * bytes, bytes, bypass_cache},
                  args.rows + begin * args.row_step, args.row_step, end - begin);
  });
}

void ScatterRows(Device& device, const ScatterRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const PlacedRows& first = args.sources[0];
  // Rows that further sources are added to should stay in the cache.
  const bool bypass_cache =
      args.sources.size() == 1 && OutgrowsCache((args.outputs + first.count) * bytes);
  device.ParallelRanges(args.outputs, StreamGrain(2 * bytes), [&](int64_t begin, int64_t end) {
    const int64_t skipped = RowsBefore(first, begin);
    Simd().place({static_cast<const char*>(first.values) + skipped * bytes, first.count - skipped,
                  static_cast<char*>(args.output), bytes, bypass_cache},
                 first.rows + skipped, begin, end);
    WithType(args.dtype, [&](auto zero) {
      for (size_t s = 1; s < args.sources.size(); ++s)
        AddPlaced(args.sources[s], begin, end, args.channels,
                  static_cast<decltype(zero)*>(args.output));
    });
  });
}

}  // namespace tfso::cpu
