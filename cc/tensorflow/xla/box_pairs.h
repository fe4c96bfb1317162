// Two sets of boxes as XLA values, and the way from them to their pairs and back.
#pragma once

#include <algorithm>
#include <vector>

#include "cc/core/boxes/box_layout.h"
#include "cc/tensorflow/xla/kernel.h"
#include "xla/hlo/builder/lib/constants.h"

namespace tfso::ops {

class XlaBoxPairs {
 public:
  // Arithmetic is done in `real_type`, which is float32 or float64.
  XlaBoxPairs(XlaOpKernelContext* context, BoxForm form, bool aligned, DataType real_type)
      : context_(context),
        aligned_(aligned),
        shapes_{InputBounds(context, 0).sizes(), InputBounds(context, 1).sizes()},
        pairs_(OverlapShape(form, shapes_[0], shapes_[1], aligned)),
        real_type_(real_type),
        real_(real_type == tensorflow::DT_DOUBLE ? xla::F64 : xla::F32) {}

  int64_t columns() const { return shapes_[0].back(); }
  XlaOp Constant(double value) const {
    return xla::ConstantR0WithType(context_->builder(), real_, value);
  }

  // One number of each box of a side.
  XlaOp Column(int side, int column) const {
    Sizes sizes = Axes(side);
    for (int64_t& axis : sizes) axis = pairs_[axis];
    const int64_t last_axis = shapes_[side].size() - 1;
    return xla::Reshape(xla::SliceInDim(Widened(side), column, column + 1, 1, last_axis), sizes);
  }

  // From a value for each box of a side, shaped like a Column, to one for each pair.
  XlaOp Spread(int side, XlaOp per_box) const {
    return xla::BroadcastInDim(per_box, pairs_, Axes(side));
  }

  // The reverse, which sums over the pairs that each box is in. `per_pair` may be a scalar.
  XlaOp Sum(int side, XlaOp per_pair) const {
    const Sizes axes = Axes(side);
    Sizes summed;
    for (int64_t a = 0; a < static_cast<int64_t>(pairs_.size()); ++a) {
      if (std::find(axes.begin(), axes.end(), a) == axes.end()) summed.push_back(a);
    }
    const XlaOp zero = Constant(0);
    return xla::Reduce(per_pair + xla::Broadcast(zero, pairs_), zero,
                       *context_->GetOrCreateAdd(real_type_), summed);
  }

  // A gradient op's third input, with a value for each pair.
  XlaOp Grad() const {
    TFSO_REQUIRE(InputBounds(context_, 2).sizes() == pairs_,
                 "`grad` must have the overlaps' shape, but has ", InputBounds(context_, 2).Text(),
                 ".");
    return Widened(2);
  }

  void SetOutput(XlaOp value) const {
    context_->SetOutput(0, xla::ConvertElementType(value, context_->input_xla_type(0)));
  }

  // Sets an output that is shaped like a side's boxes.
  void SetColumns(int side, std::vector<XlaOp> columns) const {
    Sizes shape = shapes_[side];
    shape.back() = 1;
    for (XlaOp& column : columns) column = xla::Reshape(column, shape);
    SetOutput(xla::ConcatInDim(context_->builder(), columns, shape.size() - 1));
  }

 private:
  XlaOp Widened(int input) const { return xla::ConvertElementType(context_->Input(input), real_); }

  // The output's axes that one side is not repeated along.
  Sizes Axes(int side) const {
    const Sizes& shape = shapes_[side];
    const int64_t batch_rank = pairs_.size() - (aligned_ ? 1 : 2);
    const int64_t own_rank = shape.size() - 2;
    Sizes axes;
    for (int64_t a = 0; a < own_rank; ++a) {
      if (shape[a] == pairs_[a + batch_rank - own_rank]) axes.push_back(a + batch_rank - own_rank);
    }
    axes.push_back(batch_rank + (aligned_ ? 0 : side));
    return axes;
  }

  XlaOpKernelContext* const context_;
  const bool aligned_;
  const Sizes shapes_[2], pairs_;
  const DataType real_type_;
  const xla::PrimitiveType real_;  // The same type, as XLA names it.
};

}  // namespace tfso::ops
