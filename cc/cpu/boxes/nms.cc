// Each class of each sample is a task of its own. A kept box asks a tree for the remaining boxes
// near it, so the work grows with the pairs that meet, and the memory with the boxes.
#include "cc/core/boxes/nms.h"

#include <algorithm>
#include <vector>

#include "cc/cpu/boxes/bounds_tree.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/rotated_overlaps.h"

namespace tfso::cpu {
namespace {

struct Candidate {
  uint64_t key;  // From RankKey.
  int64_t row;
};

bool IsBetter(const Candidate& a, const Candidate& b) {
  return a.key != b.key ? a.key < b.key : a.row < b.row;
}

// The candidates of one class in one sample. Suppression leaves the kept ones, best first.
struct Group {
  int64_t sample;
  std::vector<Candidate> members;
};

std::vector<Group> GroupsOf(const NmsProblem& problem) {
  std::vector<Group> groups;
  std::vector<int64_t> rows;
  for (int64_t sample = 0; sample < problem.batch; ++sample) {
    rows.clear();
    for (int64_t row = sample * problem.count; row < (sample + 1) * problem.count; ++row) {
      if (problem.IsCandidate(row)) rows.push_back(row);
    }
    if (problem.classes) {
      std::sort(rows.begin(), rows.end(),
                [&](int64_t a, int64_t b) { return problem.classes[a] < problem.classes[b]; });
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i == 0 || problem.ClassOf(rows[i]) != problem.ClassOf(rows[i - 1])) {
        groups.push_back({sample, {}});
      }
      groups.back().members.push_back({problem.RankKey(rows[i]), rows[i]});
    }
  }
  return groups;
}

// The IoU of a kept box with each of the `chosen` ones.
void FindIous(const Box<double>& kept, const Box<double>* all, const uint32_t* chosen,
              int64_t count, double* ious) {
  for (int64_t i = 0; i < count; ++i) ious[i] = IouOf(kept, all[chosen[i]]);
}
void FindIous(const RotatedBox<double>& kept, const RotatedBox<double>* all, const uint32_t* chosen,
              int64_t count, double* ious) {
  RotatedLoops::Get().overlaps({RotatedOverlap::kIou, false, 0, &kept, all, chosen, count}, ious);
}

template <class Shape>
void Suppress(const NmsProblem& problem, std::vector<Candidate>& members) {
  std::sort(members.begin(), members.end(), IsBetter);
  const uint32_t count = members.size();
  std::vector<Shape> shapes(count);
  std::vector<BoundsTree::Item> items;
  items.reserve(count);
  for (uint32_t rank = 0; rank < count; ++rank) {
    ReadBox(problem.boxes, members[rank].row, shapes[rank]);
    if (CanClash(problem, shapes[rank])) items.push_back({BoundsOf(shapes[rank]), rank});
  }
  BoundsTree tree(std::move(items));

  std::vector<char> is_decided(count);
  std::vector<uint32_t> near(count);
  std::vector<double> ious(count);
  int64_t kept = 0;
  for (uint32_t rank = 0; rank < count && kept < problem.max_output; ++rank) {
    if (is_decided[rank]) continue;
    is_decided[rank] = true;
    members[kept++] = members[rank];
    if (!CanClash(problem, shapes[rank])) continue;
    int64_t found = 0;
    tree.SearchRemaining(
        BoundsOf(shapes[rank]), [&](uint32_t other) { return is_decided[other]; },
        [&](uint32_t other) { near[found++] = other; });
    FindIous(shapes[rank], shapes.data(), near.data(), found, ious.data());
    for (int64_t i = 0; i < found; ++i) is_decided[near[i]] = problem.IsTooMuch(ious[i]);
  }
  members.resize(kept);
}

}  // namespace

void Nms(Device& device, const NmsProblem& problem, const AllocateIndices& allocate) {
  std::vector<Group> groups = GroupsOf(problem);
  // Tasks of a few hundred boxes each.
  const int64_t grain = Max(1, groups.size() * 256 / (problem.batch * problem.count));
  device.ParallelRanges(groups.size(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t g = begin; g < end; ++g) {
      if (problem.boxes.columns == 4) {
        Suppress<Box<double>>(problem, groups[g].members);
      } else {
        Suppress<RotatedBox<double>>(problem, groups[g].members);
      }
    }
  });

  std::vector<std::vector<Candidate>> kept(problem.batch);
  int64_t width = 0;
  for (const Group& group : groups) {
    std::vector<Candidate>& of_sample = kept[group.sample];
    of_sample.insert(of_sample.end(), group.members.begin(), group.members.end());
    width = Max(width, Min(of_sample.size(), problem.max_output));
  }
  int64_t* output = allocate(width);
  for (int64_t sample = 0; sample < problem.batch; ++sample) {
    std::vector<Candidate>& of_sample = kept[sample];
    if (problem.classes) std::sort(of_sample.begin(), of_sample.end(), IsBetter);
    for (int64_t i = 0; i < width; ++i) {
      const bool is_padding = i >= int64_t(of_sample.size());
      output[sample * width + i] = is_padding ? -1 : of_sample[i].row - sample * problem.count;
    }
  }
}

}  // namespace tfso::cpu
