#include "cc/core/boxes/rotated_overlaps.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

const RotatedBox<double>* MeasureSide(Device& device, const RotatedOverlapsArgs& args, int side) {
  const BoxRows rows = args.boxes[side];
  RotatedBox<double>* measured = device.Scratch<RotatedBox<double>>(args.BoxCount(side));
  ForEach(device, args.BoxCount(side),
          [=] __device__(int64_t i) { measured[i] = rows.Rotated(i); });
  return measured;
}

template <RotatedOverlap kKind>
void Forward(Device& device, RotatedOverlapsArgs args) {
  const RotatedBox<double>* first = MeasureSide(device, args, 0);
  const RotatedBox<double>* second = MeasureSide(device, args, 1);
  const int64_t pairs = args.layout.batches.Outputs() * args.layout.rows() * args.layout.count[1];
  ForEach(device, pairs, [=] __device__(int64_t pair) {
    const BoxLayout& layout = args.layout;
    const Division column(pair, layout.count[1]);
    const Division row(column.quotient, layout.rows());
    const RotatedBox<double> a = first[layout.batches.Operand(0, row.quotient) * layout.count[0] +
                                       (layout.aligned ? column.remainder : row.remainder)];
    const RotatedBox<double> b =
        second[layout.batches.Operand(1, row.quotient) * layout.count[1] + column.remainder];
    if (kKind != RotatedOverlap::kDiou &&
        AreApart(b.x - a.x, b.y - a.y, RadiusOf(a) + RadiusOf(b))) {
      args.output.Set(pair, 0);
    } else {
      args.output.Set(pair, boxes::RotatedPairing<kKind, double>(a, b, args.has_height()).Value());
    }
  });
}

// A box's partners are dealt out to `lanes` threads, whose sums are then added in order. The more
// boxes there are, the fewer lanes each gets, so the partial sums stay far smaller than the output.
template <RotatedOverlap kKind>
void Backward(Device& device, RotatedOverlapsGradArgs args) {
  const RotatedBox<double>* own = MeasureSide(device, args.overlaps, args.side);
  const RotatedBox<double>* others = MeasureSide(device, args.overlaps, 1 - args.side);
  const int64_t owners = args.overlaps.BoxCount(args.side);
  const int64_t lanes = Clamp((1 << 17) / owners, 1, Min(256, CeilDiv(args.partners(), 4)));
  BoxNumbers<double>* partial = device.Scratch<BoxNumbers<double>>(owners, lanes);
  ForEach(device, owners * lanes, [=] __device__(int64_t i) {
    const Division lane(i, owners);
    partial[i] = GradFromPartners<kKind>(args, own, others, lane.remainder, lane.quotient, lanes);
  });
  ForEach(device, owners, [=] __device__(int64_t owner) {
    BoxNumbers<double> sum{};
    for (int64_t lane = 0; lane < lanes; ++lane) AddTo(sum, partial[lane * owners + owner]);
    WriteBoxGrad(args.overlaps, owner, sum);
  });
}

}  // namespace

void RotatedOverlaps(Device& device, const RotatedOverlapsArgs& args) {
  WithRotatedOverlap(args.kind, [&](auto kind) { Forward<decltype(kind)::value>(device, args); });
}

void RotatedOverlapsGrad(Device& device, const RotatedOverlapsGradArgs& args) {
  WithRotatedOverlap(args.overlaps.kind,
                     [&](auto kind) { Backward<decltype(kind)::value>(device, args); });
}

}  // namespace tfso::gpu
