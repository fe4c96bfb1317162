// The shape functions of the ops on pairs of boxes.
#pragma once

#include "cc/core/boxes/box_layout.h"
#include "cc/tensorflow/shape_functions.h"

namespace tfso::ops {

template <BoxForm kForm>
absl::Status InferOverlaps(InferenceContext* c) {
  bool aligned;
  TF_RETURN_IF_ERROR(c->GetAttr("aligned", &aligned));
  ShapeHandle batch[2], output;
  DimensionHandle count[2];
  for (int side : {0, 1}) {
    ShapeHandle boxes;
    if (!c->WithRankAtLeast(c->input(side), 2, &boxes).ok() ||
        (c->ValueKnown(c->Dim(boxes, -1)) && !HasForm(kForm, c->Value(c->Dim(boxes, -1))))) {
      return absl::InvalidArgumentError(Message("`boxes", side + 1, "` must have shape ",
                                                ShapeText(kForm), ", but has ",
                                                c->DebugString(c->input(side))));
    }
    count[side] = c->Dim(boxes, -2);
    TF_RETURN_IF_ERROR(c->Subshape(boxes, 0, -2, &batch[side]));
  }
  if (!BroadcastBinaryOpOutputShapeFnHelper(c, batch[0], batch[1], true, &output).ok()) {
    return absl::InvalidArgumentError("The batch axes of `boxes1` and `boxes2` must broadcast");
  }
  DimensionHandle pairs;
  if (aligned && !c->Merge(count[0], count[1], &pairs).ok()) {
    return absl::InvalidArgumentError(
        Message("With `aligned`, `boxes1` and `boxes2` must have equally many boxes, but have ",
                c->Value(count[0]), " and ", c->Value(count[1])));
  }
  TF_RETURN_IF_ERROR(
      c->Concatenate(output, aligned ? c->Vector(pairs) : c->Matrix(count[0], count[1]), &output));
  c->set_output(0, output);
  return absl::OkStatus();
}

inline absl::Status InferOverlapsGrad(InferenceContext* c) {
  int64_t side;
  TF_RETURN_IF_ERROR(c->GetAttr("side", &side));
  c->set_output(0, c->input(side == 0 ? 0 : 1));
  return absl::OkStatus();
}

}  // namespace tfso::ops
