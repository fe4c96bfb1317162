#include "cc/ops/boxes/bbox_overlaps.h"

#include "cc/ops/xla/kernel.h"
#include "xla/hlo/builder/lib/constants.h"

namespace tfso::ops {
namespace {

// The two sets of one call, as XLA values in the type that arithmetic is done in.
class XlaBoxes {
 public:
  XlaBoxes(XlaOpKernelContext* context, const OverlapAttrs& attrs)
      : context_(context),
        attrs_(attrs),
        shapes_{SizesOf(InputBounds(context, 0)), SizesOf(InputBounds(context, 1))},
        pairs_(OverlapShape(shapes_[0], shapes_[1], attrs.aligned)),
        real_type_(RealType(context->input_type(0))),
        real_(real_type_ == tensorflow::DT_DOUBLE ? xla::F64 : xla::F32),
        offset_(xla::ConstantR0WithType(context->builder(), real_, attrs.offset)) {}

  const Sizes& pair_shape() const { return pairs_; }
  XlaOp Widened(int input) const { return xla::ConvertElementType(context_->Input(input), real_); }
  void SetOutput(XlaOp value) const {
    context_->SetOutput(0, xla::ConvertElementType(value, context_->input_xla_type(0)));
  }

  template <class Body>
  void WithPairing(Body&& body) const {
    const auto spread = [&](int side) {
      const Box<XlaOp> box = Measured(side);
      const auto to_pairs = [&](XlaOp field) {
        return xla::BroadcastInDim(field, pairs_, Axes(side));
      };
      return Box<XlaOp>{to_pairs(box.x1),        to_pairs(box.y1),   to_pairs(box.x2),
                        to_pairs(box.y2),        to_pairs(box.area), to_pairs(box.angle),
                        to_pairs(box.negligible)};
    };
    WithOverlap(attrs_.kind, [&](auto kind) {
      body(boxes::Pairing<kind.value, XlaOp>(spread(0), spread(1), offset_));
    });
  }

  // Sums each pair's gradient into the corners of one side's boxes.
  XlaOp Gathered(int side, const BoxGrad<XlaOp>& per_pair) const {
    const Sizes axes = Axes(side);
    Sizes summed;
    for (int64_t a = 0; a < static_cast<int64_t>(pairs_.size()); ++a) {
      if (std::find(axes.begin(), axes.end(), a) == axes.end()) summed.push_back(a);
    }
    const auto& add = *context_->GetOrCreateAdd(real_type_);
    const XlaOp zero = xla::Zero(context_->builder(), real_);
    const XlaOp zeros = xla::Broadcast(zero, pairs_);
    // A field that this kind of overlap leaves at zero is a scalar. Adding `zeros` gives it a
    // shape.
    const auto sum = [&](XlaOp field) { return xla::Reduce(field + zeros, zero, add, summed); };
    const BoxGrad<XlaOp> sums{sum(per_pair.x1), sum(per_pair.y1),   sum(per_pair.x2),
                              sum(per_pair.y2), sum(per_pair.area), sum(per_pair.angle)};
    const BoxGrad<XlaOp> grad = boxes::MeasureGrad(Measured(side), sums, offset_);
    Sizes column = shapes_[side];
    column.back() = 1;
    std::vector<XlaOp> corners;
    for (XlaOp corner : {grad.x1, grad.y1, grad.x2, grad.y2}) {
      corners.push_back(xla::Reshape(corner, column));
    }
    return xla::ConcatInDim(context_->builder(), corners, column.size() - 1);
  }

 private:
  // The output's axes that one side is not repeated along.
  Sizes Axes(int side) const {
    const Sizes& shape = shapes_[side];
    const int64_t batch_rank = pairs_.size() - (attrs_.aligned ? 1 : 2);
    const int64_t own_rank = shape.size() - 2;
    Sizes axes;
    for (int64_t a = 0; a < own_rank; ++a) {
      if (shape[a] == pairs_[a + batch_rank - own_rank]) axes.push_back(a + batch_rank - own_rank);
    }
    axes.push_back(batch_rank + (attrs_.aligned ? 0 : side));
    return axes;
  }

  // The sizes of those axes.
  Sizes Kept(int side) const {
    Sizes sizes = Axes(side);
    for (int64_t& axis : sizes) axis = pairs_[axis];
    return sizes;
  }

  Box<XlaOp> Measured(int side) const {
    const XlaOp boxes = Widened(side);
    const auto corner = [&](int c) {
      return xla::Reshape(xla::SliceInDim(boxes, c, c + 1, 1, shapes_[side].size() - 1),
                          Kept(side));
    };
    return boxes::Measure(attrs_.kind, corner(0), corner(1), corner(2), corner(3), offset_);
  }

  XlaOpKernelContext* const context_;
  const OverlapAttrs attrs_;
  const Sizes shapes_[2], pairs_;
  const DataType real_type_;
  const xla::PrimitiveType real_;  // The same type, as XLA names it.
  const XlaOp offset_;
};

class XlaBboxOverlapsOp : public XlaKernel {
 public:
  explicit XlaBboxOverlapsOp(OpKernelConstruction* c) : XlaKernel(c), attrs_(c) {}

 private:
  void Build(XlaOpKernelContext* context) const override {
    const XlaBoxes sets(context, attrs_);
    sets.WithPairing([&](const auto& pairing) { sets.SetOutput(pairing.Value()); });
  }

  const OverlapAttrs attrs_;
};

class XlaBboxOverlapsGradOp : public XlaKernel {
 public:
  explicit XlaBboxOverlapsGradOp(OpKernelConstruction* c)
      : XlaKernel(c), attrs_(c), side_(OverlapAttrs::Flag(c, "side")) {}

 private:
  void Build(XlaOpKernelContext* context) const override {
    const XlaBoxes sets(context, attrs_);
    TFSO_REQUIRE(SizesOf(InputBounds(context, 2)) == sets.pair_shape(),
                 "`grad` must have the overlaps' shape, but has ",
                 InputBounds(context, 2).DebugString(), ".");
    sets.WithPairing([&](const auto& pairing) {
      const PairGrad<XlaOp> grads = pairing.Grad(sets.Widened(2));
      sets.SetOutput(sets.Gathered(side_, side_ == 0 ? grads.first : grads.second));
    });
  }

  const OverlapAttrs attrs_;
  const int side_;
};

TFSO_REGISTER_XLA_KERNEL("SparseOps>BboxOverlaps", XlaBboxOverlapsOp, );
TFSO_REGISTER_XLA_KERNEL("SparseOps>BboxOverlapsGrad", XlaBboxOverlapsGradOp, );

}  // namespace
}  // namespace tfso::ops
