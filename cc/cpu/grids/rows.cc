#include <cstring>

#include "cc/core/grids/rows.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/rows.h"

namespace tfso::cpu {
namespace {

int64_t RowsBefore(const PlacedRows& source, int64_t output_row) {
  return PartitionPoint(source.count, [&](int64_t i) { return source.rows[i] < output_row; });
}

// Adds the source's rows that go to [begin, end). It stops at the first row number that does not
// rise, so that no two tasks write one row.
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

bool AllEqual(const int64_t* values, int64_t step, int64_t count) {
  if (values[0] != values[(count - 1) * step]) return false;
  int64_t differences = 0;
  for (int64_t i = 1; i < count; ++i) differences |= values[i * step] ^ values[0];
  return differences == 0;
}

// Fills `rows` with copies of its first row, by copying the filled part onto the rest. A long
// memcpy overwrites cache lines without fetching them, and one of 16 KB reads from the first-level
// cache.
void RepeatFirstRow(char* rows, int64_t row_bytes, int64_t bytes) {
  const int64_t longest = RoundUp(16 << 10, row_bytes);
  int64_t filled = row_bytes;
  while (filled < bytes) {
    const int64_t step = Min(Min(filled, longest), bytes - filled);
    std::memcpy(rows + filled, rows, step);
    filled += step;
  }
}

}  // namespace

void GatherRows(Device& device, const GatherRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  // An estimate of the input rows that pass through the cache. The hardware also fetches the
  // neighbours of those that are read.
  const int64_t fetched = Min(args.inputs, 2 * args.outputs);
  const bool bypass_cache = ShouldBypassCache((args.outputs + fetched) * bytes);
  // Broadcasting repeats one row many times, which RepeatFirstRow can do.
  const bool memcpy_is_quicker = OverwritingPays() || bytes < 64;
  device.ParallelRanges(args.outputs, StreamGrain(bytes + 8), [&](int64_t begin, int64_t end) {
    const int64_t* rows = args.rows + begin * args.row_step;
    const bool repeats = memcpy_is_quicker && AllEqual(rows, args.row_step, end - begin);
    char* to = static_cast<char*>(args.output) + begin * bytes;
    RowLoops::Get().gather(
        {static_cast<const char*>(args.values), args.inputs, to, bytes, bypass_cache && !repeats},
        rows, args.row_step, repeats ? 1 : end - begin);
    if (repeats) RepeatFirstRow(to, bytes, (end - begin) * bytes);
  });
}

void ScatterRows(Device& device, const ScatterRowsArgs& args) {
  if (args.outputs == 0 || args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const PlacedRows& first = args.sources[0];
  // Rows that further sources are added to should stay in the cache.
  const bool bypass_cache =
      args.sources.size() == 1 && ShouldBypassCache((args.outputs + first.count) * bytes);
  device.ParallelRanges(args.outputs, StreamGrain(2 * bytes), [&](int64_t begin, int64_t end) {
    const int64_t skipped = RowsBefore(first, begin);
    RowLoops::Get().place(
        {static_cast<const char*>(first.values) + skipped * bytes, first.count - skipped,
         static_cast<char*>(args.output), bytes, bypass_cache},
        first.rows + skipped, begin, end);
    WithType(args.dtype, [&](auto zero) {
      for (size_t s = 1; s < args.sources.size(); ++s) {
        AddPlaced(args.sources[s], begin, end, args.channels,
                  static_cast<decltype(zero)*>(args.output));
      }
    });
  });
}

}  // namespace tfso::cpu
