#include "cc/core/boxes/rotated_overlaps.h"

#include "cc/tensorflow/xla/box_pairs.h"

namespace tfso::ops {
namespace {

// One side's boxes, with a copy for each pair.
RotatedBox<XlaOp> RotatedSide(const XlaBoxPairs& sets, int side) {
  const auto column = [&](int c) { return sets.Column(side, c); };
  BoxNumbers<XlaOp> numbers;
  if (sets.columns() == 7) {
    numbers = {column(0), column(1), column(2), column(3), column(4), column(5), column(6)};
  } else {
    const XlaOp zeros = xla::ZerosLike(column(0));
    numbers = {column(0), column(1), zeros, column(2), column(3), zeros + sets.Constant(1),
               column(4)};
  }
  const RotatedBox<XlaOp> box = boxes::MeasureRotated(numbers);
  const auto spread = [&](XlaOp field) { return sets.Spread(side, field); };
  return {spread(box.x),      spread(box.y),      spread(box.z),
          spread(box.half_x), spread(box.half_y), spread(box.half_z),
          spread(box.yaw),    spread(box.cos),    spread(box.sin)};
}

class XlaRotatedPairsOp : public XlaKernel {
 public:
  using XlaKernel::XlaKernel;

 protected:
  // Calls `body(sets, pairing)`.
  template <class Body>
  void WithPairing(XlaOpKernelContext* context, Body&& body) const {
    const XlaBoxPairs sets(context, BoxForm::kRotated, attributes().Bool("aligned"),
                           tensorflow::DT_DOUBLE);
    const XlaOp has_height = sets.Constant(sets.columns() == 7 ? 1 : 0);
    WithRotatedOverlap(RotatedOverlapNamed(attributes().String("mode")), [&](auto kind) {
      body(sets, boxes::RotatedPairing<kind.value, XlaOp>(RotatedSide(sets, 0),
                                                          RotatedSide(sets, 1), has_height));
    });
  }
};

class XlaRotatedOverlapsOp : public XlaRotatedPairsOp {
  using XlaRotatedPairsOp::XlaRotatedPairsOp;

  void Build(XlaOpKernelContext* context) const override {
    WithPairing(context, [](const XlaBoxPairs& sets, const auto& pairing) {
      sets.SetOutput(pairing.Value());
    });
  }
};

class XlaRotatedOverlapsGradOp : public XlaRotatedPairsOp {
  using XlaRotatedPairsOp::XlaRotatedPairsOp;

  void Build(XlaOpKernelContext* context) const override {
    const int side = attributes().ZeroOrOne("side");
    WithPairing(context, [&](const XlaBoxPairs& sets, const auto& pairing) {
      const BoxNumbers<XlaOp> grad = pairing.Grad(side, sets.Grad());
      std::vector<XlaOp> columns{grad.x, grad.y, grad.z, grad.dx, grad.dy, grad.dz, grad.yaw};
      if (sets.columns() == 5) columns = {grad.x, grad.y, grad.dx, grad.dy, grad.yaw};
      for (XlaOp& column : columns) column = sets.Sum(side, column);
      sets.SetColumns(side, columns);
    });
  }
};

TFSO_REGISTER_XLA_KERNEL("SparseOps>RotatedOverlaps", XlaRotatedOverlapsOp, );
TFSO_REGISTER_XLA_KERNEL("SparseOps>RotatedOverlapsGrad", XlaRotatedOverlapsGradOp, );

}  // namespace
}  // namespace tfso::ops
