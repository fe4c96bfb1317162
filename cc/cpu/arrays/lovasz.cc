// A task takes one class: it sorts the points by their errors, and then walks them.
#include "cc/core/arrays/lovasz.h"

#include "cc/cpu/precision.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {
namespace {

template <class Real>
struct RankedPoint {
  ErrorKey<Real> key;
  uint32_t row : 31, has_class : 1;
};

// Returns the class's sum, and writes its slopes as `[points]`. `room` holds twice the points.
template <class Real>
double ChargeClass(const LovaszArgs& args, int64_t label, double weight_of_class,
                   RankedPoint<Real>* room, Real* slopes) {
  const Real* probabilities = static_cast<const Real*>(args.probabilities) + label;
  const Real* weights = static_cast<const Real*>(args.weights);
  int64_t count = 0;
  for (int64_t row = 0; row < args.points; ++row) {
    const bool has_class = args.labels[row] == label;
    const Real error = LovaszError(probabilities[row * args.classes], has_class);
    room[count] = {KeyOfError(error), uint32_t(row), has_class};
    count += weights[row] != 0;
    slopes[row] = 0;
  }
  OneThread thread;
  const RankedPoint<Real>* sorted =
      SortByKey(thread, room, count, ~ErrorKey<Real>{0}, room + args.points);

  WrongWeight wrong{0, 0};
  double sum = 0;
  for (int64_t place = 0; place < count; ++place) {
    const RankedPoint<Real> point = sorted[place];
    const double cost = wrong.Take(weights[point.row], point.has_class, weight_of_class);
    sum += cost * ErrorOfKey<Real>(point.key);
    slopes[point.row] = Real(cost * (1 - 2 * int(point.has_class)));
  }
  return sum;
}

template <class Real>
void Charge(Device& device, const LovaszArgs& args) {
  std::vector<double> weight_of(args.classes);
  for (int64_t row = 0; row < args.points; ++row) {
    const int64_t label = args.labels[row];
    if (label >= 0 && label < args.classes) {
      weight_of[label] += static_cast<const Real*>(args.weights)[row];
    }
  }
  std::vector<int64_t> present;
  for (int64_t label = 0; label < args.classes; ++label) {
    if (weight_of[label] != 0) present.push_back(label);
  }
  const int64_t count = present.size();

  // Each class writes slopes of its own, since threads that shared cache lines would fight.
  Real* by_class = device.Scratch<Real>(count, args.points);
  auto* rooms = device.Scratch<RankedPoint<Real>>(2 * device.Workers(count), args.points);
  std::vector<double> sums(count);
  device.ParallelFor(count, [&](int64_t i, int worker) {
    sums[i] = ChargeClass(args, present[i], weight_of[present[i]], rooms + 2 * worker * args.points,
                          by_class + i * args.points);
  });

  const double share = 1.0 / Max(1, count);
  *static_cast<Real*>(args.loss) = Real(std::accumulate(sums.begin(), sums.end(), 0.0) * share);
  Real* slopes = static_cast<Real*>(args.slopes);
  const int64_t grain = StreamGrain(args.classes * sizeof(Real));
  device.ParallelRanges(args.points, grain, [&](int64_t begin, int64_t end) {
    std::fill(slopes + begin * args.classes, slopes + end * args.classes, Real{0});
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = begin; row < end; ++row) {
        slopes[row * args.classes + present[i]] = by_class[i * args.points + row] * Real(share);
      }
    }
  });
}

}  // namespace

void Lovasz(Device& device, const LovaszArgs& args) {
  WithReal(args.dtype, [&](auto real) { Charge<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
