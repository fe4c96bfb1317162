// The kernels on boxes as Python functions. This is part of module.cc.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "cc/core/boxes/bbox_overlaps.h"
#include "cc/core/boxes/nms.h"
#include "cc/core/boxes/points_in_boxes.h"
#include "cc/core/boxes/rotated_overlaps.h"
#include "gpu/check/array.h"

namespace tfso::gpu {

inline BoxRows RowsOf(const Array& boxes) {
  return {{boxes.type(), boxes.data()}, static_cast<int>(boxes.shape.back())};
}

// For boxes of any form. With `grad`, it returns the gradient to one side.
inline Array Overlaps(const Array& first, const Array& second, const std::string& mode,
                      bool aligned, const std::optional<Array>& grad, int side) {
  CheckDevice device;
  const BoxForm form = first.shape.back() == 4 ? BoxForm::kCorners : BoxForm::kRotated;
  const Sizes pairs = OverlapShape(form, first.shape, second.shape, aligned);
  const Array output = grad ? (side ? second : first).Like() : Array(pairs, first.dtype);
  const BoxLayout layout = MakeBoxLayout(first.shape, second.shape, aligned);
  if (form == BoxForm::kCorners) {
    const BboxOverlapsArgs args{
        first.type(), OverlapNamed(mode), 0, layout, {first.data(), second.data()}, output.data()};
    if (grad) {
      BboxOverlapsGrad(device, {args, side, grad->data()});
    } else {
      BboxOverlaps(device, args);
    }
    return output;
  }
  const RotatedOverlapsArgs args{RotatedOverlapNamed(mode),
                                 layout,
                                 {RowsOf(first), RowsOf(second)},
                                 {output.type(), output.data()}};
  if (grad) {
    RotatedOverlapsGrad(device, {args, side, {grad->type(), grad->data()}});
  } else {
    RotatedOverlaps(device, args);
  }
  return output;
}

// These two take batches.
inline Array KeepBest(const Array& boxes, const Array& scores, const Array& classes,
                      double iou_threshold, int64_t max_output) {
  CheckDevice device;
  Array kept;
  const NmsProblem problem{boxes.shape[0],
                           boxes.shape[1],
                           RowsOf(boxes),
                           scores.data<double>(),
                           classes.data<int64_t>(),
                           iou_threshold,
                           false,
                           0,
                           max_output};
  Nms(device, problem, [&](int64_t width) {
    kept = Array({problem.batch, width}, "int64");
    return kept.data<int64_t>();
  });
  return kept;
}

inline Array FindBoxes(const Array& points, const Array& boxes) {
  CheckDevice device;
  const Array output({points.shape[0], points.shape[1]}, "int64");
  PointsInBoxes(device, {points.shape[0],
                         points.shape[1],
                         boxes.shape[1],
                         3,
                         {points.type(), points.data()},
                         RowsOf(boxes),
                         output.data<int64_t>()});
  return output;
}

inline void DefineBoxFunctions(pybind11::module_& m) {
  m.def("overlaps", Overlaps);
  m.def("nms", KeepBest);
  m.def("points_in_boxes", FindBoxes);
}

}  // namespace tfso::gpu
