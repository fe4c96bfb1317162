#include "cc/ops/arrays/piece_shapes.h"
#include "cc/tensorflow/xla/kernel.h"

namespace tfso::ops {
namespace {

int ConstantAxis(XlaOpKernelContext* context) {
  std::vector<int64_t> axis;
  ThrowIfError(context->ConstantInputReshapedToIntVector("axis", &axis));
  TFSO_REQUIRE(axis.size() == 1, "`axis` must be a scalar, but has ", axis.size(), " values.");
  return CheckedAxis(axis[0], InputBounds(context, 0).rank());
}

class XlaConcatOp : public XlaKernel {
  using XlaKernel::XlaKernel;

  void Build(XlaOpKernelContext* context) const override {
    std::vector<XlaOp> values;
    std::vector<tensorflow::TensorShape> shapes;
    ThrowIfError(context->InputList("values", &values, &shapes));
    const int axis = ConstantAxis(context);
    // Called for its checks alone.
    JoinedShape(values.size(), axis, [&](int i) { return ShapeOf(shapes[i]); });
    context->SetOutput(0, xla::ConcatInDim(context->builder(), values, axis));
  }
};

class XlaSplitOp : public XlaKernel {
  using XlaKernel::XlaKernel;

  void Build(XlaOpKernelContext* context) const override {
    const int axis = ConstantAxis(context);
    const XlaOp value = context->Input(0);
    const XlaOp given = context->Input(1);
    const int64_t total = InputBounds(context, 0)[axis];
    std::vector<bool> dynamic;
    std::vector<int64_t> sizes;
    ThrowIfError(context->ResolveInputDynamismIntoPredVector(1, &dynamic));
    ThrowIfError(
        context->ConstantInputAsIntVector(1, &sizes, xla::ValueInferenceMode::kUpperBound));
    RequireSplitSizes(sizes, context->num_outputs(), total);
    if (std::find(dynamic.begin(), dynamic.end(), true) == dynamic.end()) {
      int64_t start = 0;
      for (int i = 0; i < context->num_outputs(); ++i) {
        context->SetOutput(i, xla::SliceInDim(value, start, start + sizes[i], 1, axis));
        start += sizes[i];
      }
      return;
    }

    // After tf.boolean_mask and the like, XLA knows only a bound on a piece's size.
    std::vector<XlaOp> starts(InputBounds(context, 0).rank(),
                              xla::ConstantR0<int32_t>(context->builder(), 0));
    auto bounds = InputBounds(context, 0).sizes();
    const XlaOp padded = xla::RemoveDynamicDimension(value, axis);
    for (int i = 0; i < context->num_outputs(); ++i) {
      const XlaOp size = xla::ConvertElementType(
          xla::Reshape(xla::SliceInDim(given, i, i + 1, 1, 0), {}), xla::S32);
      bounds[axis] = sizes[i];
      const XlaOp piece = xla::DynamicSlice(padded, starts, bounds);
      context->SetOutput(i, dynamic[i] ? xla::SetDimensionSize(piece, size, axis) : piece);
      starts[axis] = starts[axis] + size;
    }
  }
};

class XlaUnpackOp : public XlaKernel {
  using XlaKernel::XlaKernel;

  void Build(XlaOpKernelContext* context) const override {
    const int axis = CheckedAxis(attributes().Int("axis"), InputBounds(context, 0).rank());
    const Shape shape = UnpackedShape(InputBounds(context, 0), axis, context->num_outputs());
    for (int i = 0; i < context->num_outputs(); ++i) {
      context->SetOutput(
          i, xla::Reshape(xla::SliceInDim(context->Input(0), i, i + 1, 1, axis), shape.sizes()));
    }
  }
};

TFSO_REGISTER_XLA_KERNEL("SparseOps>Concat", XlaConcatOp, .CompileTimeConstantInput("axis"));
TFSO_REGISTER_XLA_KERNEL("SparseOps>Split", XlaSplitOp,
                         .CompileTimeConstantInput("sizes").CompileTimeConstantInput("axis"));
TFSO_REGISTER_XLA_KERNEL("SparseOps>Unpack", XlaUnpackOp, );

}  // namespace
}  // namespace tfso::ops
