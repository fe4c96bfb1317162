#include "cc/ops/boxes/bbox_overlaps.h"
#include "cc/ops/boxes/box_pairs.h"

namespace tfso::ops {
namespace {

BboxOverlapsArgs OverlapArgs(const OverlapAttrs& attrs, const BoxPairs& pairs, void* output) {
  return {pairs.first.dtype,
          attrs.kind,
          attrs.offset,
          pairs.Layout(),
          {pairs.first.data(), pairs.second.data()},
          output};
}

class BboxOverlapsOp {
 public:
  explicit BboxOverlapsOp(const Attributes& attributes) : attrs_(attributes) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const BoxPairs pairs(call, BoxForm::kCorners, attrs_.aligned);
    void* output = call.FloatOutput(0, pairs.first.dtype, pairs.shape);
    if (pairs.shape.count() > 0) BboxOverlaps(device, OverlapArgs(attrs_, pairs, output));
  }

 private:
  const OverlapAttrs attrs_;
};

class BboxOverlapsGradOp {
 public:
  explicit BboxOverlapsGradOp(const Attributes& attributes)
      : attrs_(attributes), side_(attributes.ZeroOrOne("side")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const BoxPairs pairs(call, BoxForm::kCorners, attrs_.aligned);
    PairGradient(call, device, pairs, side_, [&](const void* grad, void* output) {
      BboxOverlapsGrad(device, {OverlapArgs(attrs_, pairs, output), side_, grad});
    });
  }

 private:
  const OverlapAttrs attrs_;
  const int side_;
};

const Registration<BboxOverlapsOp> kBboxOverlaps("BboxOverlaps");
const Registration<BboxOverlapsGradOp> kBboxOverlapsGrad("BboxOverlapsGrad");

}  // namespace
}  // namespace tfso::ops
