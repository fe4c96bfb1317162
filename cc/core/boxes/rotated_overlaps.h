// The overlaps of two sets of rotated boxes. box_layout.h says how they are paired.
//
// The footprints (0, 0, 4, 2, 0) and (0, 0, 4, 2, pi / 2) form a cross. They share an area of 4 and
// cover 12, so their IoU is a third.
#pragma once

#include <string>

#include "cc/core/boxes/box_layout.h"
#include "cc/core/boxes/rotated_box.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"

namespace tfso {

inline RotatedOverlap RotatedOverlapNamed(const std::string& mode) {
  return ChoiceNamed<RotatedOverlap>("mode", mode,
                                     {{"iou", RotatedOverlap::kIou},
                                      {"iof", RotatedOverlap::kIof},
                                      {"diou", RotatedOverlap::kDiou}});
}

struct RotatedOverlapsArgs {
  RotatedOverlap kind;
  BoxLayout layout;
  BoxRows boxes[2];
  FloatOutput output;

  TFSO_SHARED double has_height() const { return boxes[0].columns == 7 ? 1 : 0; }
  // In all the batches of one side.
  TFSO_SHARED int64_t BoxCount(int side) const {
    return layout.batches.Count(side) * layout.count[side];
  }
};

struct RotatedOverlapsGradArgs {
  RotatedOverlapsArgs overlaps;  // Its `output` is shaped like this side's boxes.
  int side;
  FloatValues grad;

  // How many pairs each box of this side is in.
  TFSO_SHARED int64_t partners() const {
    const BoxLayout& layout = overlaps.layout;
    return layout.batches.Uses(side) * (layout.aligned ? 1 : layout.count[1 - side]);
  }
};

// Both need at least one pair of boxes.
TFSO_KERNEL(void RotatedOverlaps(Device& device, const RotatedOverlapsArgs& args));
TFSO_KERNEL(void RotatedOverlapsGrad(Device& device, const RotatedOverlapsGradArgs& args));

// The rest is the gradient's arithmetic, which the two devices share.

TFSO_SHARED void AddTo(BoxNumbers<double>& sum, const BoxNumbers<double>& term) {
  sum.x += term.x;
  sum.y += term.y;
  sum.z += term.z;
  sum.dx += term.dx;
  sum.dy += term.dy;
  sum.dz += term.dz;
  sum.yaw += term.yaw;
}

// The gradient to box `owner` from its partners `first_partner`, `first_partner + step` and so on.
// `own` and `others` are all the boxes of its side and of the other.
template <RotatedOverlap kKind>
TFSO_SHARED BoxNumbers<double> GradFromPartners(const RotatedOverlapsGradArgs& args,
                                                const RotatedBox<double>* own,
                                                const RotatedBox<double>* others, int64_t owner,
                                                int64_t first_partner, int64_t step) {
  const BoxLayout& layout = args.overlaps.layout;
  const int side = args.side;
  const Division place(owner, layout.count[side]);
  const int64_t per_use = layout.aligned ? 1 : layout.count[1 - side];
  const int64_t partners = args.partners();
  const RotatedBox<double> box = own[owner];
  const double radius = RadiusOf(box);
  BoxNumbers<double> sum{};
  for (int64_t partner = first_partner; partner < partners;) {
    const Division use(partner, per_use);
    const int64_t batch = layout.batches.Output(side, place.quotient, use.quotient);
    const RotatedBox<double>* in_batch =
        others + layout.batches.Operand(1 - side, batch) * layout.count[1 - side];
    for (int64_t index = use.remainder; index < per_use; index += step, partner += step) {
      const RotatedBox<double>& other = in_batch[layout.aligned ? place.remainder : index];
      if (kKind != RotatedOverlap::kDiou &&
          AreApart(other.x - box.x, other.y - box.y, radius + RadiusOf(other))) {
        continue;
      }
      const int64_t row = layout.aligned ? 0 : side == 0 ? place.remainder : index;
      const int64_t column = layout.aligned || side == 1 ? place.remainder : index;
      const double grad = args.grad[(batch * layout.rows() + row) * layout.count[1] + column];
      if (grad == 0) continue;
      const boxes::RotatedPairing<kKind, double> pairing(
          side == 0 ? box : other, side == 0 ? other : box, args.overlaps.has_height());
      AddTo(sum, pairing.Grad(side, grad));
    }
  }
  return sum;
}

TFSO_SHARED void WriteBoxGrad(const RotatedOverlapsArgs& args, int64_t row,
                              const BoxNumbers<double>& grad) {
  const bool has_height = args.boxes[0].columns == 7;
  int64_t at = row * args.boxes[0].columns;
  args.output.Set(at++, grad.x);
  args.output.Set(at++, grad.y);
  if (has_height) args.output.Set(at++, grad.z);
  args.output.Set(at++, grad.dx);
  args.output.Set(at++, grad.dy);
  if (has_height) args.output.Set(at++, grad.dz);
  args.output.Set(at, grad.yaw);
}

}  // namespace tfso
