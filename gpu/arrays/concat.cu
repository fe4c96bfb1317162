// One launch for any number of pieces. A thread moves one unit of the joined tensor, and finds its
// piece by a binary search.
#include "cc/core/arrays/concat.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

// A short list travels in the kernel's arguments, which saves a copy to the device.
struct FewPieces {
  static constexpr int kMost = 8;
  Piece pieces[kMost];

  // Unrolled, since indexing an argument would copy it to local memory.
  __device__ Piece Find(int64_t byte) const {
    Piece piece = pieces[0];
    TFSO_UNROLL_DEVICE for (int i = 1; i < kMost; ++i) {
      if (pieces[i].start <= byte) piece = pieces[i];
    }
    return piece;
  }
};

struct ManyPieces {
  const Piece* pieces;
  int64_t count;

  __device__ Piece Find(int64_t byte) const {
    return pieces[PartitionPoint(count - 1,
                                 [&](int64_t i) { return pieces[i + 1].start <= byte; })];
  }
};

template <class Unit, class List>
void Move(Device& device, const PiecesArgs& args, List list, bool join) {
  const int64_t per_row = args.width / sizeof(Unit);
  Unit* joined = reinterpret_cast<Unit*>(args.joined);
  ForEach(device, args.rows * per_row, [=] __device__(int64_t i) {
    const Division at(i, per_row);
    const Piece piece = list.Find(at.remainder * sizeof(Unit));
    const int64_t byte = at.remainder * sizeof(Unit) - piece.start;
    if (byte < 0 || byte >= piece.width) return;
    Unit* own = reinterpret_cast<Unit*>(piece.data + at.quotient * piece.width + byte);
    Unit* to = join ? joined + i : own;
    const Unit* from = join ? own : joined + i;
    *to = *from;
  });
}

// Moves in the widest unit that every address and width is a multiple of.
template <class List>
void MoveWidest(Device& device, const PiecesArgs& args, List list, bool join) {
  uintptr_t bits = reinterpret_cast<uintptr_t>(args.joined) | args.width;
  for (const Piece* p = args.pieces; p != args.pieces + args.count; ++p) {
    bits |= reinterpret_cast<uintptr_t>(p->data) | p->width | p->start;
  }
  if (bits % 16 == 0) return Move<uint4>(device, args, list, join);
  if (bits % 8 == 0) return Move<uint64_t>(device, args, list, join);
  if (bits % 4 == 0) return Move<uint32_t>(device, args, list, join);
  if (bits % 2 == 0) return Move<uint16_t>(device, args, list, join);
  Move<uint8_t>(device, args, list, join);
}

void MovePieces(Device& device, const PiecesArgs& args, bool join) {
  if (args.count == 0) return;
  if (args.count > FewPieces::kMost) {
    return MoveWidest(device, args, ManyPieces{device.Upload(args.pieces, args.count), args.count},
                      join);
  }
  // The last piece is repeated to fill the list.
  FewPieces few;
  for (int i = 0; i < FewPieces::kMost; ++i) few.pieces[i] = args.pieces[Min(i, args.count - 1)];
  MoveWidest(device, args, few, join);
}

}  // namespace

void JoinPieces(Device& device, const PiecesArgs& args) { MovePieces(device, args, true); }
void SplitPieces(Device& device, const PiecesArgs& args) { MovePieces(device, args, false); }

}  // namespace tfso::gpu
