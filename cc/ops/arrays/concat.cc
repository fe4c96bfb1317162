#include "cc/ops/arrays/piece_shapes.h"
#include "cc/ops/arrays/pieces.h"

namespace tfso::ops {
namespace {

// Like tf.concat, this also takes a vector of one value.
int ReadAxis(const Call& call, int rank) {
  const Tensor axis = call.Input("axis");
  TFSO_REQUIRE(axis.rank() <= 1 && axis.count() == 1, "`axis` must be a scalar, but has shape ",
               axis.shape.Text(), ".");
  return CheckedAxis(IsWide<int32_t, int64_t>(axis) ? *TensorOf<int64_t>(axis).data()
                                                    : *TensorOf<int32_t>(axis).data(),
                     rank);
}

// Fills the outputs with consecutive pieces of `value`. `shape_of(i)` is output i's shape.
template <class Device, class ShapeOfPiece>
void SplitValue(Call& call, Device& device, const Tensor& value, int axis,
                ShapeOfPiece&& shape_of) {
  PieceList pieces(value, axis);
  int64_t start = 0;
  for (int i = 0; i < call.OutputCount(); ++i) {
    const Shape& shape = shape_of(i);
    if (pieces.contiguous() && shape.count() > 0 && call.ShareElements(i, shape, "value", start)) {
      pieces.Skip(shape.count());
    } else {
      pieces.Add(call.Output(i, value.type, shape));
    }
    start += shape.count();
  }
  pieces.Copy<false>(device);
}

struct ConcatOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const std::vector<Tensor> values = call.List("values");
    TFSO_REQUIRE(!values.empty(), "`values` must have at least one tensor.");
    const int axis = ReadAxis(call, values[0].rank());
    if (values.size() == 1) return call.PassOn(0, "values");

    const auto shape_of = [&](int i) -> const Shape& { return values[i].shape; };
    PieceList pieces(call.Output(0, values[0].type, JoinedShape(values.size(), axis, shape_of)),
                     axis);
    for (const Tensor& value : values) pieces.Add(value);
    pieces.Copy<true>(device);
  }
};

struct SplitOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor value = call.Input("value");
    const auto given = call.Input<int64_t>("sizes");
    const int axis = ReadAxis(call, value.rank());
    const std::vector<int64_t> sizes(given.data(), given.data() + given.count());
    RequireSplitSizes(sizes, call.OutputCount(), value.shape[axis]);
    SplitValue(call, device, value, axis, [&](int i) { return value.shape.With(axis, sizes[i]); });
  }
};

class UnpackOp {
 public:
  explicit UnpackOp(const Attributes& attributes) : axis_(attributes.Int("axis")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Tensor value = call.Input("value");
    const int axis = CheckedAxis(axis_, value.rank());
    const Shape shape = UnpackedShape(value.shape, axis, call.OutputCount());
    SplitValue(call, device, value, axis, [&](int) -> const Shape& { return shape; });
  }

 private:
  const int64_t axis_;
};

const Registration<ConcatOp> kConcat("Concat");
const Registration<SplitOp> kSplit("Split");
const Registration<UnpackOp> kUnpack("Unpack");

}  // namespace
}  // namespace tfso::ops
