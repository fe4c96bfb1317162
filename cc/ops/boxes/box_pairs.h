// What the ops on pairs of boxes share.
#pragma once

#include "cc/core/boxes/box_layout.h"
#include "cc/ops/op.h"

namespace tfso::ops {

// The inputs `boxes1` and `boxes2`.
struct BoxPairs {
  BoxPairs(const Call& call, BoxForm form, bool aligned)
      : first(call.FloatInput("boxes1")),
        second(call.FloatInput("boxes2", first.dtype)),
        aligned(aligned),
        shape(OverlapShape(form, first.shape.sizes(), second.shape.sizes(), aligned)) {}

  BoxLayout Layout() const {
    return MakeBoxLayout(first.shape.sizes(), second.shape.sizes(), aligned);
  }

  const Floats first, second;
  const bool aligned;
  const Shape shape;  // Of a number for each pair.
};

// Makes the gradient to one side's boxes. `fill(grad, output)` is called only if there are pairs.
template <class Device, class Fill>
void PairGradient(Call& call, Device& device, const BoxPairs& pairs, int side, Fill&& fill) {
  const Floats grad = call.FloatInput("grad", pairs.first.dtype);
  RequireShape(grad, "grad", pairs.shape, "the boxes");
  const Floats& boxes = side == 0 ? pairs.first : pairs.second;
  void* output = call.FloatOutput(0, boxes.dtype, boxes.shape);
  if (grad.count() == 0) return device.Zero(output, boxes.count() * boxes.type.bytes);
  fill(grad.data(), output);
}

}  // namespace tfso::ops
