// Builds a tree for each sample.
#pragma once

#include <vector>

#include "cc/cpu/points/curve_sort.h"
#include "cc/cpu/simd/point_tree.h"

namespace tfso::cpu {

// Some consecutive sorted points of one sample.
struct Piece {
  int64_t sample, begin, end;
};

// Cuts each sample's real points into pieces of `most`, and groups those into tasks of about as
// many points.
class Pieces {
 public:
  Pieces(const SortedClouds& sorted, int64_t most);

  int64_t tasks() const { return task_starts_.size() - 1; }

  // Calls `body(piece, worker)` for every piece.
  template <class Body>
  void Run(Device& device, Body body) const {
    device.ParallelFor(tasks(), [&](int64_t task, int worker) {
      for (int64_t i = task_starts_[task]; i < task_starts_[task + 1]; ++i)
        body(pieces_[i], worker);
    });
  }

 private:
  std::vector<Piece> pieces_;
  std::vector<int64_t> task_starts_;
};

// The trees lie in scratch memory.
std::vector<PointTree> BuildTrees(Device& device, const SortedClouds& sorted);

}  // namespace tfso::cpu
