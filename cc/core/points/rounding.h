// Noticing points that float32 has moved by a sizeable part of a voxel.
//
// At a northing of 5,400,000 m, float32 has a step of 0.5 m, so with voxels of 0.4 m a third of the
// points land in the wrong one. Keras rounds float64 to float32 in several places without a word.
// Such points may also be meant, so this is a warning and not an error.
//
// The rounding leaves one of two traces along an axis:
// - The points are still far from the origin, where float32's step is over 1% of a voxel.
// - They were rounded far away and then moved near the origin, as keras.layers.Subtract does. Then
//   they are all multiples of the step that they had there.
#pragma once

#include <string>

#include "cc/core/points/voxelize.h"

namespace tfso {

// A message that names the cures, or an empty string if the points show neither trace.
// `is_double` says whether they were given as float64.
std::string RoundingWarning(const SampledPoints& points, int ndim, bool is_double,
                            const double* voxel_size);

}  // namespace tfso
