// Boxes are measured once and stored field by field, so that vectors run along the second set.
#include "cc/core/boxes/bbox_overlaps.h"

#include <atomic>

#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"
#include "cc/cpu/simd/bbox_overlaps.h"
#include "cc/cpu/simd/pragmas.h"

namespace tfso::cpu {
namespace {

// A task of this many pairs takes some tens of microseconds.
constexpr int64_t kTaskPairs = 1 << 16;

// Fills columns [begin, end) of `fields`, whose rows are the fields of a Box. Returns whether any
// of these boxes has an infinite corner.
template <class T, class Real>
bool MeasureBoxes(Overlap kind, Real offset, const T* corners, int64_t begin, int64_t end,
                  Rows<Real> fields) {
  const auto fill = [&](auto measure) {
    TFSO_INDEPENDENT for (int64_t i = begin; i < end; ++i) {
      const T* in = corners + 4 * i;
      const Box<Real> box =
          measure(kind, Real(in[0]), Real(in[1]), Real(in[2]), Real(in[3]), offset);
      const Real values[] = {box.x1, box.y1, box.x2, box.y2, box.area, box.angle, box.negligible};
      for (int f = 0; f < kBoxFields; ++f) fields.data[f * fields.stride + i] = values[f];
    }
  };
  // Counting, unlike stopping at the first, vectorises.
  int far_corners = 0;
  for (int64_t i = 4 * begin; i < 4 * end; ++i) {
    far_corners += std::abs(float(Real(corners[i]))) >= float(boxes::kFar) ? 1 : 0;
  }
  if (far_corners > 0) {
    fill([](auto... box) { return boxes::Measure(box...); });
  } else {
    fill([](auto... box) { return boxes::MeasureNear(box...); });
  }
  return far_corners > 0;
}

template <class T, class Real = RealOf<T>>
class BoxSets {
 public:
  BoxSets(Device& device, const BboxOverlapsArgs& args) : args_(args) {
    for (int side : {0, 1}) {
      const int64_t total = args.layout.batches.Count(side) * args.layout.count[side];
      // An odd number of cache lines, so that the fields do not share a cache set.
      const int64_t stride = RoundUp(total, 32) + 16;
      Real* fields = device.Scratch<Real>(kBoxFields, stride);
      device.ParallelRanges(total, 2 * kRowGrain, [&](int64_t begin, int64_t end) {
        const T* corners = static_cast<const T*>(args.boxes[side]);
        if (MeasureBoxes<T, Real>(args.kind, args.offset, corners, begin, end, {fields, stride})) {
          has_far_boxes_ = true;
        }
      });
      fields_[side] = {fields, stride};
    }
  }

  // The pairs of one batch of the output, from its first row and column.
  BoxRun<Real> Batch(int64_t batch) const {
    const auto start = [&](int side) -> Rows<const Real> {
      return {
          fields_[side].data + args_.layout.batches.Operand(side, batch) * args_.layout.count[side],
          fields_[side].stride};
    };
    return {
        args_.kind, args_.layout.aligned, has_far_boxes_, Real(args_.offset), start(0), start(1),
        0};
  }

  // Writes one box's gradient to the output. `sums` holds the fields of a BoxGrad, `stride` apart.
  void Finish(int side, int64_t index, const double* sums, int64_t stride) const {
    const auto field = [&](int f) { return fields_[side].data[f * fields_[side].stride + index]; };
    const auto sum = [&](int f) { return sums[f * stride]; };
    const BoxGrad<double> grad = boxes::MeasureGrad<double>(
        {field(0), field(1), field(2), field(3), field(4), field(5), field(6)},
        {sum(0), sum(1), sum(2), sum(3), sum(4), sum(5)}, args_.offset);
    const double corners[] = {grad.x1, grad.y1, grad.x2, grad.y2};
    for (int c = 0; c < 4; ++c) static_cast<T*>(args_.output)[4 * index + c] = T(Real(corners[c]));
  }

 private:
  const BboxOverlapsArgs args_;
  Rows<const Real> fields_[2];
  std::atomic<bool> has_far_boxes_{false};
};

// The `count` pairs of a batch that start at this row and column.
template <class Real>
BoxRun<Real> Part(BoxRun<Real> batch, int64_t row, int64_t column, int64_t count) {
  batch.first.data += batch.aligned ? column : row;
  batch.second.data += column;
  batch.count = count;
  return batch;
}

template <class T, class Real = RealOf<T>>
void Forward(Device& device, const BboxOverlapsArgs& args) {
  const BoxSets<T> sets(device, args);
  const BoxLayout& layout = args.layout;
  const auto overlaps = OverlapLoops<Real>::Get().overlaps;
  const int64_t rows = layout.batches.Outputs() * layout.rows();
  // Long enough to write at full speed, and short enough to keep its boxes in cache.
  constexpr int64_t kWidth = 4096;
  const int64_t columns = layout.count[1];
  const int64_t across = CeilDiv(columns, kWidth);
  const int64_t band = kTaskPairs / (Min(columns, kWidth) + 16);
  device.ParallelRanges(CeilDiv(rows, band) * across, 1, [&](int64_t task, int64_t) {
    const int64_t column = task % across * kWidth;
    const int64_t count = Min(kWidth, columns - column);
    const int64_t begin = task / across * band;
    Real buffer[kWidth];
    BoxRun<Real> batch{};
    int64_t inner = begin % layout.rows();  // The row within its batch.
    for (int64_t row = begin; row < Min(rows, begin + band); ++row) {
      if (row == begin || inner == 0) batch = sets.Batch(row / layout.rows());
      Real* out = Destination(args.dtype, args.output, row * columns + column, buffer);
      overlaps(Part(batch, inner, column, count), out);
      Write(args.dtype, out, count, args.output, row * columns + column);
      ++inner;
      if (inner == layout.rows()) inner = 0;
    }
  });
}

// Sums the gradients of runs of pairs, for each position in a run. Every few runs it moves the
// sums to float64, so that the error does not grow with the boxes.
template <class Real>
class GradSums {
 public:
  GradSums(const BboxOverlapsGradArgs& args, int64_t width) : args_(args), width_(width) {
    ForSums([&](int64_t i) {
      recent_[i] = 0;
      totals_[i] = 0;
    });
  }

  void Add(const BoxRun<Real>& run, int64_t grad_offset) {
    Real buffer[kBoxTile];
    simd_.overlap_grads[args_.side](
        run, Read(args_.overlaps.dtype, args_.grad, grad_offset, run.count, buffer), recent_);
    ++runs_;
    if (runs_ % 32 == 0) Totals();
  }

  // Moves the recent sums into the totals, and returns those: [kBoxGradFields, kBoxTile].
  double* Totals() {
    ForSums([&](int64_t i) {
      totals_[i] += recent_[i];
      recent_[i] = 0;
    });
    return totals_;
  }

 private:
  template <class Body>
  void ForSums(Body body) {
    for (int64_t start = 0; start < kBoxGradFields * kBoxTile; start += kBoxTile) {
      for (int64_t i = start; i < start + width_; ++i) body(i);
    }
  }

  const BboxOverlapsGradArgs& args_;
  const int64_t width_;
  const OverlapLoops<Real>& simd_ = OverlapLoops<Real>::Get();
  int64_t runs_ = 0;
  Real recent_[kBoxGradFields * kBoxTile];
  double totals_[kBoxGradFields * kBoxTile];
};

// One task sums everything that reaches a box, so the order does not depend on the threads. A box
// of the first set is a row of the output, and a task owns one. Boxes of the second set, and
// aligned ones, are columns, and a task owns a tile of them.
template <class T, class Real = RealOf<T>>
void Backward(Device& device, const BboxOverlapsGradArgs& args) {
  const BoxSets<T> sets(device, args.overlaps);
  const BoxLayout& layout = args.overlaps.layout;
  const int side = args.side;
  const bool owns_row = side == 0 && !layout.aligned;
  const int64_t rows = layout.rows();
  const int64_t columns = layout.count[1];
  const int64_t uses = layout.batches.Uses(side);
  const int64_t owners = owns_row ? rows : CeilDiv(columns, kBoxTile);
  const int64_t pairs = uses * (owns_row ? columns : rows * Min(columns, kBoxTile));

  const auto run_task = [&](int64_t task) {
    const int64_t own = task / owners;
    const int64_t owner = task % owners;
    const int64_t top = owns_row ? owner : 0;
    const int64_t bottom = owns_row ? owner + 1 : rows;
    const int64_t left = owns_row ? 0 : owner * kBoxTile;
    const int64_t right = owns_row ? columns : Min(columns, left + kBoxTile);
    const int64_t width = Min(kBoxTile, right - left);
    GradSums<Real> sums(args, width);
    for (int64_t use = 0; use < uses; ++use) {
      const int64_t output = layout.batches.Output(side, own, use);
      const BoxRun<Real> batch = sets.Batch(output);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; column += kBoxTile) {
          sums.Add(Part(batch, row, column, Min(kBoxTile, right - column)),
                   (output * rows + row) * columns + column);
        }
      }
    }
    double* totals = sums.Totals();
    if (!owns_row) {
      for (int64_t i = 0; i < width; ++i) {
        sets.Finish(side, own * columns + left + i, totals + i, kBoxTile);
      }
      return;
    }
    double row_totals[kBoxGradFields] = {};
    for (int64_t i = 0; i < width; ++i) {
      for (int f = 0; f < kBoxGradFields; ++f) {
        row_totals[f] += totals[f * kBoxTile + i];
      }
    }
    sets.Finish(side, task, row_totals, 1);
  };
  const int64_t tasks = layout.batches.Count(side) * owners;
  device.ParallelRanges(tasks, CeilDiv(kTaskPairs / 4, pairs), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) run_task(task);
  });
}

}  // namespace

void BboxOverlaps(Device& device, const BboxOverlapsArgs& args) {
  WithType(args.dtype, [&](auto zero) { Forward<decltype(zero)>(device, args); });
}

void BboxOverlapsGrad(Device& device, const BboxOverlapsGradArgs& args) {
  WithType(args.overlaps.dtype, [&](auto zero) { Backward<decltype(zero)>(device, args); });
}

}  // namespace tfso::cpu
