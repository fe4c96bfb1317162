#include "cc/ops/boxes/bbox_overlaps.h"

#include "cc/tensorflow/xla/box_pairs.h"

namespace tfso::ops {
namespace {

class XlaBoxes : public XlaBoxPairs {
 public:
  XlaBoxes(XlaOpKernelContext* context, const OverlapAttrs& attrs)
      : XlaBoxPairs(context, BoxForm::kCorners, attrs.aligned,
                    context->input_type(0) == tensorflow::DT_DOUBLE ? tensorflow::DT_DOUBLE
                                                                    : tensorflow::DT_FLOAT),
        kind_(attrs.kind),
        offset_(Constant(attrs.offset)) {}

  template <class Body>
  void WithPairing(Body&& body) const {
    const auto spread = [&](int side) {
      const Box<XlaOp> box = Measured(side);
      return Box<XlaOp>{Spread(side, box.x1),        Spread(side, box.y1),
                        Spread(side, box.x2),        Spread(side, box.y2),
                        Spread(side, box.area),      Spread(side, box.angle),
                        Spread(side, box.negligible)};
    };
    WithOverlap(kind_, [&](auto kind) {
      body(boxes::Pairing<kind.value, XlaOp>(spread(0), spread(1), offset_));
    });
  }

  // Sums each pair's gradient into the corners of one side's boxes.
  void SetGradOutput(int side, const BoxGrad<XlaOp>& per_pair) const {
    const BoxGrad<XlaOp> sums{Sum(side, per_pair.x1),   Sum(side, per_pair.y1),
                              Sum(side, per_pair.x2),   Sum(side, per_pair.y2),
                              Sum(side, per_pair.area), Sum(side, per_pair.angle)};
    const BoxGrad<XlaOp> grad = boxes::MeasureGrad(Measured(side), sums, offset_);
    SetColumns(side, {grad.x1, grad.y1, grad.x2, grad.y2});
  }

 private:
  Box<XlaOp> Measured(int side) const {
    return boxes::Measure(kind_, Column(side, 0), Column(side, 1), Column(side, 2), Column(side, 3),
                          offset_);
  }

  const Overlap kind_;
  const XlaOp offset_;
};

class XlaBboxOverlapsOp : public XlaKernel {
  using XlaKernel::XlaKernel;

  void Build(XlaOpKernelContext* context) const override {
    const XlaBoxes sets(context, OverlapAttrs(attributes()));
    sets.WithPairing([&](const auto& pairing) { sets.SetOutput(pairing.Value()); });
  }
};

class XlaBboxOverlapsGradOp : public XlaKernel {
  using XlaKernel::XlaKernel;

  void Build(XlaOpKernelContext* context) const override {
    const XlaBoxes sets(context, OverlapAttrs(attributes()));
    const int side = attributes().ZeroOrOne("side");
    sets.WithPairing([&](const auto& pairing) {
      const PairGrad<XlaOp> grads = pairing.Grad(sets.Grad());
      sets.SetGradOutput(side, side == 0 ? grads.first : grads.second);
    });
  }
};

TFSO_REGISTER_XLA_KERNEL("SparseOps>BboxOverlaps", XlaBboxOverlapsOp, );
TFSO_REGISTER_XLA_KERNEL("SparseOps>BboxOverlapsGrad", XlaBboxOverlapsGradOp, );

}  // namespace
}  // namespace tfso::ops
