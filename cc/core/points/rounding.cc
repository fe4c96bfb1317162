#include "cc/core/points/rounding.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cc/core/dtype.h"

namespace tfso {
namespace {

// A step is coarse if it is over this share of a voxel.
constexpr double kCoarseShare = 0.01;
// With fewer points, or fewer distinct values, round numbers may well be chance or typed by hand.
constexpr int64_t kEnoughPoints = 32;
constexpr size_t kEnoughValues = 8;

// The gap from a float32 to the next larger magnitude.
double Float32Step(float value) {
  const float power_of_two = BitCast<float>(BitCast<uint32_t>(value) & 0x7f800000);
  return power_of_two * 0x1p-23;
}

// How many of a float32's last bits are zero. It is a multiple of its step times 2 to this power.
int UnusedBits(float value) { return __builtin_ctz(BitCast<uint32_t>(value) | 0x800000); }

// What the points show along one axis. All of them are float32 values.
struct Axis {
  double voxel;
  double largest_step = 0;     // float32's, at the value farthest from the origin.
  int64_t distant = 0;         // The values at which float32's step is coarse.
  bool fills_float32 = false;  // Whether one of those needs the last bit of a float32.
  double lattice = 1;  // The largest power of two, up to 1, that every value is a multiple of.
  std::vector<float> distinct;  // Up to kEnoughValues.

  explicit Axis(double voxel_size) : voxel(voxel_size) {}

  bool IsCoarse(double step) const { return step > kCoarseShare * voxel; }
  bool HasEnoughValues() const { return distinct.size() == kEnoughValues; }

  void Add(float value) {
    if (!HasEnoughValues() && std::count(distinct.begin(), distinct.end(), value) == 0) {
      distinct.push_back(value);
    }
    if (value == 0) return;
    const double step = Float32Step(value);
    const int unused_bits = UnusedBits(value);
    largest_step = std::max(largest_step, step);
    lattice = std::min(lattice, step * (1 << unused_bits));
    if (!IsCoarse(step)) return;
    ++distant;
    if (unused_bits == 0) fills_float32 = true;
  }
};

// Whole numbers that float32 can tell apart, in voxels of a whole size.
bool AreCellIndices(const Axis& axis) {
  return axis.lattice == 1 && axis.largest_step <= 1 && axis.voxel == std::floor(axis.voxel);
}

// Whether the values could come from a raster that the voxels were chosen to fit. Rounding knows
// nothing of the voxels, and seldom makes every axis coarse.
bool FitsVoxels(const Axis& axis) {
  if (axis.distinct.size() == 1 || axis.lattice == 1) return true;
  return axis.IsCoarse(axis.lattice) && std::fmod(axis.voxel, axis.lattice) == 0;
}

bool IsRoundedInPlace(const Axis& axis, int64_t points, bool is_double) {
  // A stray far point in a large cloud is no sign that the cloud is in the wrong type.
  if (axis.distant < CeilDiv(points, 100)) return false;
  // Rounded values use the last bit half the time. If many never do, they were round to begin with.
  if (is_double) return points >= kEnoughPoints && axis.fills_float32;
  return axis.fills_float32 || !axis.HasEnoughValues();
}

bool WasRoundedAndMoved(const Axis& axis, int64_t points) {
  return points >= kEnoughPoints && axis.HasEnoughValues() && axis.lattice < 1 &&
         axis.IsCoarse(axis.lattice);
}

std::string Warning(int axis, double step, double voxel) {
  return Message(
      "voxelize: `points` seem to have been rounded to float32 far from the origin. Along axis ",
      axis, " they come in steps of ", step, ", which is over 1% of the `voxel_size` ", voxel,
      ", so some may be in the wrong voxel. Keep them float64 all the way: give `fit` and "
      "`predict` a tf.data.Dataset in place of arrays, and give every layer in front "
      "dtype=\"float64\" or autocast=False. Or subtract an origin in float64 first.");
}

}  // namespace

std::string RoundingWarning(const SampledPoints& points, int ndim, bool is_double,
                            const double* voxel_size) {
  // Rounding takes in all axes, so one value that needs float64 clears the whole cloud.
  const auto needs_double = [](double value) { return value != float(value); };
  if (points.empty() || std::any_of(points.begin(), points.end(), needs_double)) return "";

  const int64_t count = points.size() / ndim;
  std::vector<Axis> axes;
  for (int a = 0; a < ndim; ++a) {
    Axis axis(voxel_size[a]);
    for (int64_t i = 0; i < count; ++i) axis.Add(float(points[i * ndim + a]));
    axes.push_back(std::move(axis));
  }
  if (std::all_of(axes.begin(), axes.end(), AreCellIndices)) return "";
  const bool is_raster = std::all_of(axes.begin(), axes.end(), FitsVoxels);

  // The message names the axis that is worst off.
  int worst_axis = -1;
  double worst_step = 0;
  for (int a = 0; a < ndim; ++a) {
    double step = 0;
    if (IsRoundedInPlace(axes[a], count, is_double)) {
      step = axes[a].largest_step;
    } else if (!is_raster && WasRoundedAndMoved(axes[a], count)) {
      step = axes[a].lattice;
    } else {
      continue;
    }
    if (worst_axis < 0 || step / voxel_size[a] > worst_step / voxel_size[worst_axis]) {
      worst_axis = a;
      worst_step = step;
    }
  }
  return worst_axis < 0 ? "" : Warning(worst_axis, worst_step, voxel_size[worst_axis]);
}

}  // namespace tfso
