// TensorFlow's own ops that our models or Keras use, and that ONNX cannot express.
#include <algorithm>
#include <cstring>

#include "cc/ops/op.h"

namespace tfso::ops {
namespace {

// Fails with `message` unless every `condition` is true. Its output only makes the node valid.
class AssertOp {
 public:
  explicit AssertOp(const Attributes& attributes) : message_(attributes.String("message")) {}

  void Run(Call& call, cpu::Device&) const {
    const auto condition = call.Input<bool>("condition");
    const bool* end = condition.data() + condition.count();
    TFSO_REQUIRE(std::find<const bool*>(condition.data(), end, false) == end, message_);
    *call.Output<bool>(0, {}) = true;
  }

 private:
  const std::string message_;
};

// For each of `values` [B, M], how many of its row in `sorted` [B, N] are less. With `right`, those
// that are equal count too.
class SearchSortedOp {
 public:
  explicit SearchSortedOp(const Attributes& attributes) : right_(attributes.Bool("right")) {}

  void Run(Call& call, cpu::Device&) const {
    IsWide<int64_t, double>(call.Input("sorted")) ? Search<double>(call) : Search<int64_t>(call);
  }

 private:
  template <class T>
  void Search(Call& call) const {
    const auto sorted = call.Input<T>("sorted");
    const auto values = call.Input<T>("values");
    RequireRank(sorted, "sorted", 2, "[batch, keys]");
    RequireRank(values, "values", 2, "[batch, values]");
    RequireShape(values, "values", {sorted.shape[0], values.shape[1]}, "the rows of `sorted`");
    int64_t* places = call.Output<int64_t>(0, values.shape);
    const int64_t keys = sorted.shape[1], per_row = values.shape[1];
    for (int64_t i = 0; i < values.count(); ++i) {
      const T* row = sorted.data() + i / per_row * keys;
      const T value = values.data()[i];
      places[i] = (right_ ? std::upper_bound(row, row + keys, value)
                          : std::lower_bound(row, row + keys, value)) -
                  row;
    }
  }

  const bool right_;
};

// The same bits, as the output's declared type.
struct BitcastOp {
  void Run(Call& call, cpu::Device&) const {
    const Tensor values = call.Input("values");
    const Tensor output = call.NewOutput(0, values.shape, /*reusable=*/nullptr);
    TFSO_REQUIRE(output.type.bytes == values.type.bytes, "A bitcast cannot turn ", values.type.name,
                 " into ", output.type.name, ".");
    if (values.count() > 0)
      std::memcpy(output.memory, values.memory, values.count() * values.type.bytes);
  }
};

const Registration<BitcastOp> kBitcast("Bitcast");
const Registration<AssertOp> kAssert("Assert");
const Registration<SearchSortedOp> kSearchSorted("SearchSorted");

}  // namespace
}  // namespace tfso::ops
