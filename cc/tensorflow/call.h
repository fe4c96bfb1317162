// A call of an op by TensorFlow. Each device's subclass says where outputs lie.
#pragma once

#include "cc/tensorflow/tensors.h"

namespace tfso::ops {

class TensorFlowCall : public Call {
 public:
  explicit TensorFlowCall(OpKernelContext* context) : context_(context) {}

  std::vector<Tensor> List(const char* name) const override {
    const auto [start, stop] = RangeOf(name);
    std::vector<Tensor> list;
    list.reserve(stop - start);
    for (int i = start; i < stop; ++i) {
      const tensorflow::Tensor& input = context_->input(i);
      list.push_back({name, TypeOf(input.dtype()), ShapeOf(input.shape()), input.data()});
    }
    return list;
  }

  int OutputCount() const override { return context_->num_outputs(); }

  Tensor NewOutput(int index, const Shape& shape, const char* reusable) override {
    const tensorflow::TensorShape sizes = TensorFlowShape(shape);
    tensorflow::Tensor* output;
    if (!reusable || !context_->forward_input_to_output_with_shape(RangeOf(reusable).first, index,
                                                                   sizes, &output)) {
      output = AllocateOutput(index, sizes);
    }
    return {"output", TypeOf(output->dtype()), shape, output->data()};
  }

  void PassOn(int index, const char* input, int position) override {
    context_->set_output(index, context_->input(RangeOf(input).first + position));
  }

  // TensorFlow's own kernels abort on a tensor that does not start on an aligned address.
  bool ShareElements(int index, const Shape& shape, const char* input, int64_t start) override {
    const tensorflow::Tensor& whole = context_->input(RangeOf(input).first);
    tensorflow::Tensor flat, shared;
    const bool can_share =
        flat.CopyFrom(whole, {whole.NumElements()}) &&
        shared.CopyFrom(flat.Slice(start, start + shape.count()), TensorFlowShape(shape)) &&
        shared.IsAligned();
    if (can_share) context_->set_output(index, shared);
    return can_share;
  }

 protected:
  OpKernelContext* const context_;

 private:
  virtual tensorflow::Tensor* AllocateOutput(int index, const tensorflow::TensorShape& shape) = 0;

  std::pair<int, int> RangeOf(const char* input) const {
    int start, stop;
    ThrowIfError(context_->op_kernel().InputRange(input, &start, &stop));
    return {start, stop};
  }
};

}  // namespace tfso::ops
