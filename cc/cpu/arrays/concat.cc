#include <algorithm>
#include <cstring>

#include "cc/core/arrays/concat.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/rows.h"

namespace tfso::cpu {
namespace {

// Joined rows of this size stay in the first-level cache while every piece visits them.
constexpr int64_t kTileBytes = 16 << 10;
// Below this, a second thread wakes too late to help.
constexpr int64_t kTaskBytes = 256 << 10;
// A streamed copy ends by waiting for its stores, which only a long one can afford.
constexpr int64_t kLeastStreamedBytes = 32 << 10;

struct Strided {
  char* to;
  int64_t to_stride;
  const char* from;
  int64_t from_stride;

  void NextRow() {
    to += to_stride;
    from += from_stride;
  }
};

// Copies rows of exactly kBytes. A memcpy of a constant size compiles to a move or two.
template <int kBytes>
void MoveRows(Strided s, int64_t rows) {
#pragma GCC unroll 4
  for (; rows > 0; --rows) {
    std::memcpy(s.to, s.from, kBytes);
    s.NextRow();
  }
}

// Copies rows of at least kBytes, in moves of that size. A row's last move may overlap the one
// before it.
template <int kBytes>
void MoveLongRows(Strided s, int64_t rows, int64_t width) {
  const int64_t last = width - kBytes;
  for (; rows > 0; --rows) {
    for (int64_t i = 0; i < last; i += kBytes) std::memcpy(s.to + i, s.from + i, kBytes);
    std::memcpy(s.to + last, s.from + last, kBytes);
    s.NextRow();
  }
}

// Takes the widest moves that fit a row. A call to memcpy costs more than a short row does.
void CopyRows(Strided s, int64_t rows, int64_t width, bool bypass_cache) {
  switch (width) {
    case 1:
      return MoveRows<1>(s, rows);
    case 2:
      return MoveRows<2>(s, rows);
    case 4:
      return MoveRows<4>(s, rows);
    case 8:
      return MoveRows<8>(s, rows);
    case 12:
      return MoveRows<12>(s, rows);
    case 16:
      return MoveRows<16>(s, rows);
  }
  if (width < 4) return MoveRows<3>(s, rows);
  if (width < 8) return MoveLongRows<4>(s, rows, width);
  if (width < 16) return MoveLongRows<8>(s, rows, width);
  if (width < 64) return MoveLongRows<16>(s, rows, width);
  if (width <= 512) return MoveLongRows<64>(s, rows, width);
  for (; rows > 0; --rows) {
    if (bypass_cache && width >= kLeastStreamedBytes) {
      RowLoops::Get().stream(s.to, s.from, width);
    } else {
      std::memcpy(s.to, s.from, width);
    }
    s.NextRow();
  }
}

// Copies bytes [left, right) of joined rows [top, bottom).
template <bool kJoin>
void CopyTile(const PiecesArgs& args, int64_t top, int64_t bottom, int64_t left, int64_t right) {
  const Piece* end = args.pieces + args.count;
  const Piece* piece = std::partition_point(
      args.pieces, end, [&](const Piece& p) { return p.start + p.width <= left; });
  for (; piece != end && piece->start < right; ++piece) {
    const int64_t first = Max(left, piece->start);
    const int64_t width = Min(right, piece->start + piece->width) - first;
    char* joined = args.joined + top * args.width + first;
    char* own = piece->data + top * piece->width + (first - piece->start);
    CopyRows(kJoin ? Strided{joined, args.width, own, piece->width}
                   : Strided{own, piece->width, joined, args.width},
             bottom - top, width, ShouldBypassCache(2 * args.rows * args.width));
  }
}

template <bool kJoin>
void CopyPieces(Device& device, const PiecesArgs& args) {
  if (args.count == 0) return;
  // A tile has enough rows to fill whole cache lines of a narrow piece, or a page of a wide one.
  const int64_t typical = args.width / args.count;
  const int64_t least_rows = Min(args.rows, CeilDiv(typical < 128 ? 128 : 4096, typical));
  const int64_t tile_rows = Max(least_rows, kTileBytes / args.width);
  const int64_t task_rows = tile_rows * Max(1, kTaskBytes / (tile_rows * args.width));
  const int64_t task_width =
      CeilDiv(args.width, Max(1, args.width / CeilDiv(kTaskBytes, task_rows)));
  const int64_t across = CeilDiv(args.width, task_width);
  device.ParallelRanges(CeilDiv(args.rows, task_rows) * across, 1, [&](int64_t task, int64_t) {
    const int64_t first = task / across * task_rows;
    const int64_t end = Min(args.rows, first + task_rows);
    const int64_t left = task % across * task_width;
    for (int64_t top = first; top < end; top += tile_rows) {
      CopyTile<kJoin>(args, top, Min(end, top + tile_rows), left,
                      Min(args.width, left + task_width));
    }
  });
}

}  // namespace

void JoinPieces(Device& device, const PiecesArgs& args) { CopyPieces<true>(device, args); }
void SplitPieces(Device& device, const PiecesArgs& args) { CopyPieces<false>(device, args); }

}  // namespace tfso::cpu
