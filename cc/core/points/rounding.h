// Noticing points that float32 has moved by a sizeable part of a voxel.
//
// At a northing of 5,400,000 m, float32 has a step of 0.5 m, so with voxels of 0.4 m a third of the
// points land in the wrong one. The rounding leaves one of two traces along an axis:
// - The points are float32, and far from the origin, where its step is over 1% of a voxel. That is
//   a fact about their type, and an error.
// - They were rounded far away, and then widened to float64 or moved near the origin. They are
//   still multiples of the step that they had there. Such values may be meant, so that is a
//   warning.
//
// tf_sparse_ops/_deploy/portable/points/rounding.py has the error's rule again, in stock ops.
#pragma once

#include <string>

#include "cc/core/points/voxelize.h"

namespace tfso {

// Throws InvalidArgument if points that were given as float32 show the first trace.
void RequireUnrounded(const SampledPoints& points, int ndim, const double* voxel_size);

// A message that names the cures, or an empty string if the points show neither trace.
// `is_double` says whether they were given as float64.
std::string RoundingWarning(const SampledPoints& points, int ndim, bool is_double,
                            const double* voxel_size);

}  // namespace tfso
