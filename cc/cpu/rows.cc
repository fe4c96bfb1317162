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

// A long memcpy overwrites cache lines without fetching them. Its source stays in the first level.
void RepeatFirstRow(char* rows, int64_t row_bytes, int64_t bytes) {
  const int64_t longest = RoundUp(16 << 10, row_bytes);
  for (int64_t filled = row_bytes, step; filled < bytes; filled += step) {
    step = Min(Min(filled, longest), bytes - filled);
    std::memcpy(rows + filled, rows, step);
  }
}

}  // namespace

void GatherRows(Device& device, const GatherRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  // The hardware also fetches the neighbours of the rows that are read.
  const int64_t fetched = Min(args.inputs, 2 * args.outputs);
  const bool bypass_cache = ShouldBypassCache((args.outputs + fetched) * bytes);
  device.ParallelRanges(args.outputs, StreamGrain(bytes + 8), [&](int64_t begin, int64_t end) {
    const int64_t* rows = args.rows + begin * args.row_step;
    const bool repeats = args.sorted && rows[0] == args.rows[(end - 1) * args.row_step];
    char* to = static_cast<char*>(args.output) + begin * bytes;
    const char* from = static_cast<const char*>(args.values);
    if (repeats && (OverwritingPays() || bytes < 64)) {
      Simd().gather({from, args.inputs, to, bytes, false}, rows, 0, 1);
      RepeatFirstRow(to, bytes, (end - begin) * bytes);
    } else {
      Simd().gather({from, args.inputs, to, bytes, bypass_cache}, rows, repeats ? 0 : args.row_step,
                    end - begin);
    }
  });
}

void ScatterRows(Device& device, const ScatterRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const PlacedRows& first = args.sources[0];
  // Rows that further sources are added to should stay in the cache.
  const bool bypass_cache =
      args.sources.size() == 1 && ShouldBypassCache((args.outputs + first.count) * bytes);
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
