// What the ops' registrations and shape functions share.
#pragma once

#include "cc/core/grids/grid.h"
#include "cc/tensorflow/status.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

#define TFSO_FEATURE_TYPES "{half, bfloat16, float, double}"

namespace tfso::ops {

using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

// One size of an input. If the input has no such axis the size is unknown, and it is left to the op
// to refuse that input.
inline DimensionHandle SizeOfInput(InferenceContext* c, int input, int axis) {
  const int rank = c->Rank(c->input(input));
  return axis >= -rank && axis < rank ? c->Dim(c->input(input), axis) : c->UnknownDim();
}

// Sets the `coords` and `shape` outputs, which stand side by side.
inline void InferSites(InferenceContext* c, int index, DimensionHandle rows,
                       DimensionHandle columns) {
  c->set_output(index, c->Matrix(rows, columns));
  c->set_output(index + 1, c->Vector(columns));
}

}  // namespace tfso::ops
