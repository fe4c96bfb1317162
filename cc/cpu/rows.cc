#include <cstring>

#include "cc/cpu/kernels.h"

namespace tfso::cpu {
namespace {

// Rows that are picked out follow no pattern that the hardware could predict.
constexpr int64_t kRowsAhead = 16;

// Calls `body(source row, output row)` for the rows that rise through [begin, end).
template <class Body>
void ForPlaced(const PlacedRows& source, int64_t begin, int64_t end, Body&& body) {
  int64_t i = PartitionPoint(source.count, [&](int64_t k) { return source.rows[k] < begin; });
  for (; i < source.count && source.rows[i] >= begin && source.rows[i] < end; ++i) {
    body(i, source.rows[i]);
    begin = source.rows[i] + 1;
  }
}

template <class T>
void Scatter(Device& device, const ScatterRowsArgs& args) {
  const int64_t channels = args.channels, bytes = channels * sizeof(T);
  T* const output = static_cast<T*>(args.output);
  device.ParallelRanges(args.outputs, StreamGrain(2 * bytes), [&](int64_t begin, int64_t end) {
    int64_t filled = begin;
    const auto clear_up_to = [&](int64_t row) {
      if (row > filled) std::memset(output + filled * channels, 0, (row - filled) * bytes);
      filled = row + 1;
    };
    const T* first = static_cast<const T*>(args.sources[0].values);
    ForPlaced(args.sources[0], begin, end, [&](int64_t from, int64_t to) {
      clear_up_to(to);
      std::memcpy(output + to * channels, first + from * channels, bytes);
    });
    clear_up_to(end);
    for (size_t s = 1; s < args.sources.size(); ++s) {
      ForPlaced(args.sources[s], begin, end, [&](int64_t from, int64_t to) {
        const T* __restrict term = static_cast<const T*>(args.sources[s].values) + from * channels;
        T* sum = output + to * channels;
        for (int64_t c = 0; c < channels; ++c) sum[c] = T(RealOf<T>(sum[c]) + RealOf<T>(term[c]));
      });
    }
  });
}

}  // namespace

void GatherRows(Device& device, const GatherRowsArgs& args) {
  if (args.channels == 0) return;
  const int64_t bytes = args.channels * SizeOf(args.dtype);
  const auto source = [=](int64_t i) {
    const int64_t row = args.rows[i * args.row_step];
    return row >= 0 && row < args.inputs ? static_cast<const char*>(args.values) + row * bytes
                                         : nullptr;
  };
  device.ParallelRanges(args.outputs, StreamGrain(bytes + 8), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (const char* next = source(Min(i + kRowsAhead, end - 1))) Prefetch(next, bytes);
      char* to = static_cast<char*>(args.output) + i * bytes;
      Prefetch(to + kRowsAhead * bytes, bytes);
      const char* from = source(i);
      from ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
    }
  });
}

void ScatterRows(Device& device, const ScatterRowsArgs& args) {
  if (args.channels == 0) return;
  WithType(args.dtype, [&](auto zero) { Scatter<decltype(zero)>(device, args); });
}

}  // namespace tfso::cpu
