// Most pairs in a scene are far apart. Comparing the circles around them finds the few that are
// not.
#include "cc/core/boxes/rotated_overlaps.h"

#include <cstring>
#include <numeric>

#include "cc/cpu/device.h"
#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/rotated_overlaps.h"
#include "cc/cpu/simd/rows.h"

namespace tfso::cpu {
namespace {

// A task of this many boxes or pairs that meet takes some tens of microseconds.
constexpr int64_t kTaskBoxes = 1024;

const RotatedBox<double>* MeasureSide(Device& device, const RotatedOverlapsArgs& args, int side) {
  RotatedBox<double>* measured = device.Scratch<RotatedBox<double>>(args.BoxCount(side));
  device.ParallelRanges(args.BoxCount(side), kTaskBoxes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) measured[i] = args.boxes[side].Rotated(i);
  });
  return measured;
}

Circles CirclesAround(Device& device, const RotatedBox<double>* measured, int64_t count) {
  float* x = device.Scratch<float>(count);
  float* y = device.Scratch<float>(count);
  float* radius = device.Scratch<float>(count);
  device.ParallelRanges(count, 4 * kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Circle circle(measured[i]);
      x[i] = circle.x;
      y[i] = circle.y;
      radius[i] = circle.radius;
    }
  });
  return {x, y, radius};
}

}  // namespace

void RotatedOverlaps(Device& device, const RotatedOverlapsArgs& args) {
  const BoxLayout& layout = args.layout;
  const RotatedLoops& loops = RotatedLoops::Get();
  const RotatedBox<double>* first = MeasureSide(device, args, 0);
  const RotatedBox<double>* second = MeasureSide(device, args, 1);
  // DIoU is not 0 for boxes that are apart.
  const bool skips_far_pairs = !layout.aligned && args.kind != RotatedOverlap::kDiou;
  const Circles circles = CirclesAround(device, second, skips_far_pairs ? args.BoxCount(1) : 0);
  const int64_t bytes = SizeOf(args.output.dtype);

  // A strip is part of one row of the output.
  const int64_t columns = layout.count[1];
  const int64_t across = CeilDiv(columns, kMostCircles);
  const int64_t rows = layout.batches.Outputs() * layout.rows();
  const bool bypasses_cache = columns >= 256 && ShouldBypassCache(rows * columns * bytes);
  const auto write_strip = [&](int64_t strip) {
    const int64_t row = strip / across;
    const int64_t column = strip % across * kMostCircles;
    const int64_t width = Min(kMostCircles, columns - column);
    const Division batch(row, layout.rows());
    const int64_t first_box = layout.batches.Operand(0, batch.quotient) * layout.count[0] +
                              (layout.aligned ? column : batch.remainder);
    const int64_t second_box = layout.batches.Operand(1, batch.quotient) * columns + column;
    char* const place = static_cast<char*>(args.output.data) + (row * columns + column) * bytes;
    alignas(64) char buffer[kMostCircles * sizeof(double)];
    const FloatOutput output{args.output.dtype, bypasses_cache ? buffer : place};

    uint32_t chosen[kMostCircles];
    int64_t count = width;
    if (skips_far_pairs) {
      const Circles of_strip{circles.x + second_box, circles.y + second_box,
                             circles.radius + second_box};
      count = loops.find_near(Circle(first[first_box]), of_strip, width, chosen);
      std::memset(output.data, 0, width * bytes);
    } else {
      std::iota(chosen, chosen + width, 0);
    }
    double values[kMostCircles];
    loops.overlaps({args.kind, layout.aligned, args.has_height(), first + first_box,
                    second + second_box, chosen, count},
                   values);
    for (int64_t i = 0; i < count; ++i) output.Set(chosen[i], values[i]);
    if (bypasses_cache) RowLoops::Get().stream(place, buffer, width * bytes);
  };
  const int64_t strips = rows * across;
  const int64_t task_pairs = skips_far_pairs ? 32 * kTaskBoxes : 2 * kTaskBoxes;
  const int64_t grain = CeilDiv(task_pairs, Min(columns, kMostCircles) + 16);
  device.ParallelRanges(strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t strip = begin; strip < end; ++strip) write_strip(strip);
  });
}

// One task sums everything that reaches a box, so the order does not depend on the threads.
void RotatedOverlapsGrad(Device& device, const RotatedOverlapsGradArgs& args) {
  const RotatedBox<double>* own = MeasureSide(device, args.overlaps, args.side);
  const RotatedBox<double>* others = MeasureSide(device, args.overlaps, 1 - args.side);
  const int64_t owners = args.overlaps.BoxCount(args.side);
  const int64_t grain = CeilDiv(kTaskBoxes, args.partners());
  WithRotatedOverlap(args.overlaps.kind, [&](auto kind) {
    constexpr RotatedOverlap kKind = decltype(kind)::value;
    device.ParallelRanges(owners, grain, [&](int64_t begin, int64_t end) {
      for (int64_t owner = begin; owner < end; ++owner) {
        WriteBoxGrad(args.overlaps, owner, GradFromPartners<kKind>(args, own, others, owner, 0, 1));
      }
    });
  });
}

}  // namespace tfso::cpu
