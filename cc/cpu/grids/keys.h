// The bounding boxes that keys are relative to. Only samples that have a site get one.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "cc/core/grids/keys.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

class KeySpace {
 public:
  // `visit(begin, end, box_of)` grows `box_of(sample)` to hold what a chunk of kRowGrain rows
  // contributes.
  template <class Visit>
  KeySpace(Device& device, int ndim, int64_t rows, Visit visit) {
    std::map<int64_t, SampleBox> all;
    std::mutex mutex;
    device.ParallelRanges(rows, kRowGrain, [&](int64_t begin, int64_t end) {
      std::map<int64_t, SampleBox> local;
      SampleBox current = SampleBox::Empty(-1);  // A copy, so that it can live in registers.
      const auto box_of = [&](int64_t sample) -> SampleBox& {
        if (__builtin_expect(current.sample != sample, 0)) {
          if (current.sample >= 0) Entry(local, current.sample) = current;
          if (sample >= 0) current = Entry(local, sample);
        }
        return current;
      };
      visit(begin, end, box_of);
      box_of(-1);  // Stores the last box in `local`.
      std::lock_guard lock(mutex);
      for (const auto& [sample, box] : local) {
        SampleBox& merged = Entry(all, sample);
        for (int a = 0; a < ndim; ++a) merged.Include(a, box.low[a], box.high[a]);
      }
    });
    for (auto& [sample, box] : all) {
      box.first_key = cells_;
      cells_ = std::min(cells_ + box.Cells(ndim), kMaxCells);
      boxes_.push_back(box);
    }
  }

  // If not, the boxes are right, but their keys mean nothing.
  bool has_keys() const { return cells_ < kMaxCells; }
  // The number of cells in all boxes, which is above every key.
  uint64_t cells() const { return cells_; }
  const std::vector<SampleBox>& boxes() const { return boxes_; }

  // Null for a sample with no site.
  const SampleBox* OfSample(int64_t sample) const {
    const auto box = std::partition_point(boxes_.begin(), boxes_.end(),
                                          [&](const SampleBox& b) { return b.sample < sample; });
    return box != boxes_.end() && box->sample == sample ? &*box : nullptr;
  }

  const SampleBox& OfKey(uint64_t key) const {
    const auto after = std::partition_point(boxes_.begin(), boxes_.end(),
                                            [&](const SampleBox& b) { return b.first_key <= key; });
    return *(after - 1);
  }

 private:
  static SampleBox& Entry(std::map<int64_t, SampleBox>& boxes, int64_t sample) {
    return boxes.try_emplace(sample, SampleBox::Empty(sample)).first->second;
  }

  std::vector<SampleBox> boxes_;
  uint64_t cells_ = 0;
};

}  // namespace tfso::cpu
