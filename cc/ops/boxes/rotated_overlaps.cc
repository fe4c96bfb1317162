#include "cc/core/boxes/rotated_overlaps.h"
#include "cc/ops/boxes/box_pairs.h"

namespace tfso::ops {
namespace {

class RotatedPairsOp {
 public:
  explicit RotatedPairsOp(const Attributes& attributes)
      : kind_(RotatedOverlapNamed(attributes.String("mode"))),
        aligned_(attributes.Bool("aligned")) {}

 protected:
  BoxPairs ReadPairs(const Call& call) const { return {call, BoxForm::kRotated, aligned_}; }

  RotatedOverlapsArgs Args(const BoxPairs& pairs, void* output) const {
    const DType dtype = pairs.first.dtype;
    const int columns = pairs.first.shape[-1];
    return {kind_,
            pairs.Layout(),
            {{{dtype, pairs.first.data()}, columns}, {{dtype, pairs.second.data()}, columns}},
            {dtype, output}};
  }

 private:
  const RotatedOverlap kind_;
  const bool aligned_;
};

class RotatedOverlapsOp : public RotatedPairsOp {
 public:
  using RotatedPairsOp::RotatedPairsOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const BoxPairs pairs = ReadPairs(call);
    void* output = call.FloatOutput(0, pairs.first.dtype, pairs.shape);
    if (pairs.shape.count() > 0) RotatedOverlaps(device, Args(pairs, output));
  }
};

class RotatedOverlapsGradOp : public RotatedPairsOp {
 public:
  explicit RotatedOverlapsGradOp(const Attributes& attributes)
      : RotatedPairsOp(attributes), side_(attributes.ZeroOrOne("side")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const BoxPairs pairs = ReadPairs(call);
    PairGradient(call, device, pairs, side_, [&](void* grad, void* output) {
      RotatedOverlapsGrad(device, {Args(pairs, output), side_, {pairs.first.dtype, grad}});
    });
  }

 private:
  const int side_;
};

const Registration<RotatedOverlapsOp> kRotatedOverlaps("RotatedOverlaps");
const Registration<RotatedOverlapsGradOp> kRotatedOverlapsGrad("RotatedOverlapsGrad");

}  // namespace
}  // namespace tfso::ops
