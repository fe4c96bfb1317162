#include "cc/core/points/rounding.h"

#include <algorithm>
#include <cmath>
#include <optional>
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

// A quick test that clears most clouds.
bool HasDistantValue(const SampledPoints& points, int ndim, const double* voxel_size) {
  for (int a = 0; a < ndim; ++a) {
    double farthest = 0;
    for (size_t i = a; i < points.size(); i += ndim)
      farthest = std::max(farthest, std::abs(points[i]));
    if (Axis(voxel_size[a]).IsCoarse(Float32Step(float(farthest)))) return true;
  }
  return false;
}

std::vector<Axis> AxesOf(const SampledPoints& points, int ndim, const double* voxel_size) {
  std::vector<Axis> axes(voxel_size, voxel_size + ndim);
  for (size_t first = 0; first < points.size(); first += ndim) {
    for (int a = 0; a < ndim; ++a) axes[a].Add(float(points[first + a]));
  }
  return axes;
}

struct Rounding {
  int axis;
  double step, voxel;
};

// The axis whose step is the largest share of its voxel. `step_of(axis)` is 0 for a sound one.
template <class StepOf>
std::optional<Rounding> WorstRounding(const std::vector<Axis>& axes, StepOf step_of) {
  std::optional<Rounding> worst;
  if (std::all_of(axes.begin(), axes.end(), AreCellIndices)) return worst;
  for (size_t a = 0; a < axes.size(); ++a) {
    const double step = step_of(axes[a]);
    if (step / axes[a].voxel > (worst ? worst->step / worst->voxel : 0)) {
      worst = Rounding{int(a), step, axes[a].voxel};
    }
  }
  return worst;
}

std::string Describe(const Rounding& rounding) {
  return Message("Along axis ", rounding.axis, " they come in steps of ", rounding.step,
                 ", which is over 1% of the `voxel_size` ", rounding.voxel,
                 ", so some may be in the wrong voxel.");
}

constexpr char kCures[] =
    "Keep them float64 all the way: use keras.Input(..., dtype=\"float64\"), give subclassed "
    "models and layers autocast=False, and give Keras's own layers in front dtype=\"float64\". Or "
    "subtract an origin in float64 first.";

}  // namespace

void RequireUnrounded(const SampledPoints& points, int ndim, const double* voxel_size) {
  if (!HasDistantValue(points, ndim, voxel_size)) return;
  const int64_t count = points.size() / ndim;
  const auto worst = WorstRounding(AxesOf(points, ndim, voxel_size), [&](const Axis& axis) {
    return IsRoundedInPlace(axis, count, false) ? axis.largest_step : 0;
  });
  TFSO_REQUIRE(!worst, "`points` are float32, which is too coarse so far from the origin. ",
               Describe(*worst), " ", kCures,
               " If the data itself has only float32, cast it to float64.");
}

std::string RoundingWarning(const SampledPoints& points, int ndim, bool is_double,
                            const double* voxel_size) {
  // Rounding takes in all axes, so one value that needs float64 clears the whole cloud.
  const auto needs_double = [](double value) { return value != float(value); };
  if (points.empty() || std::any_of(points.begin(), points.end(), needs_double)) return "";

  const int64_t count = points.size() / ndim;
  const std::vector<Axis> axes = AxesOf(points, ndim, voxel_size);
  const bool is_raster = std::all_of(axes.begin(), axes.end(), FitsVoxels);
  const auto worst = WorstRounding(axes, [&](const Axis& axis) {
    if (IsRoundedInPlace(axis, count, is_double)) return axis.largest_step;
    return !is_raster && WasRoundedAndMoved(axis, count) ? axis.lattice : 0;
  });
  if (!worst) return "";
  return Message("voxelize: `points` seem to have been rounded to float32 far from the origin. ",
                 Describe(*worst), " ", kCures);
}

}  // namespace tfso
