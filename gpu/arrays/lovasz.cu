// Two stable sorts put each class's points in order. A thread then walks a short run of them,
// starting from the totals of the runs before. No sum depends on the order in which threads run.
#include "cc/core/arrays/lovasz.h"

#include "gpu/launch.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

constexpr int64_t kRunPlaces = 128;

// An entry is `row * classes + class`. Returns them as [classes, points], the worst first.
template <class Real>
const uint32_t* RankEntries(Device& device, LovaszArgs args) {
  using Key = ErrorKey<Real>;
  using Entry = std::conditional_t<sizeof(Key) == 4, uint32_t, int64_t>;  // As Sort takes them.
  const int64_t count = args.points * args.classes;
  Key* keys = device.Scratch<Key>(count);
  Entry* entries = device.Scratch<Entry>(count);
  ForEach(device, count, [=] __device__(int64_t entry) {
    const bool has_class = args.labels[entry / args.classes] == entry % args.classes;
    const Real probability = static_cast<const Real*>(args.probabilities)[entry];
    keys[entry] = KeyOfError(LovaszError(probability, has_class));
    entries[entry] = Entry(entry);
  });
  const Entry* by_error = SortPairs(device, keys, entries, count, 8 * sizeof(Key)).values;

  // The first sort's inputs are free again.
  uint32_t* classes = reinterpret_cast<uint32_t*>(keys);
  uint32_t* narrow_entries = reinterpret_cast<uint32_t*>(entries);
  ForEach(device, count, [=] __device__(int64_t place) {
    narrow_entries[place] = uint32_t(by_error[place]);
    classes[place] = uint32_t(by_error[place] % args.classes);
  });
  return SortPairs(device, classes, narrow_entries, count, BitWidth(args.classes)).values;
}

struct Run {
  WrongWeight wrong;  // First its own, and then that of the runs before it.
  double sum;
};

template <class Real>
struct Ranking {
  LovaszArgs args;
  const uint32_t* entries;
  int64_t runs_of_class;

  // Calls `body(entry, weight, has_class)` for each point of a run, in order.
  template <class Body>
  __device__ void Walk(int64_t run, Body body) const {
    const int64_t label = run / runs_of_class, first = run % runs_of_class * kRunPlaces;
    for (int64_t place = first; place < Min(args.points, first + kRunPlaces); ++place) {
      const uint32_t entry = entries[label * args.points + place];
      const uint32_t row = entry / uint32_t(args.classes);
      body(entry, static_cast<const Real*>(args.weights)[row], args.labels[row] == label);
    }
  }
};

template <class Real>
void Charge(Device& device, LovaszArgs args) {
  const int64_t each = CeilDiv(args.points, kRunPlaces);
  const Ranking<Real> ranking{args, RankEntries<Real>(device, args), each};
  Run* runs = device.Scratch<Run>(args.classes, each);
  double* weight_of = device.Scratch<double>(args.classes);
  double* sums = device.Scratch<double>(args.classes);
  double* share = device.Scratch<double>(1);

  ForEach(device, args.classes * each, [=] __device__(int64_t run) {
    WrongWeight own{0, 0};
    ranking.Walk(run, [&](uint32_t, Real weight, bool has_class) { own.Add(weight, has_class); });
    runs[run].wrong = own;
  });
  ForEach(device, args.classes, [=] __device__(int64_t label) {
    WrongWeight before{0, 0};
    for (int64_t run = label * each; run < (label + 1) * each; ++run) {
      const WrongWeight own = runs[run].wrong;
      runs[run].wrong = before;
      before = {before.of_class + own.of_class, before.of_others + own.of_others};
    }
    weight_of[label] = before.of_class;
  });
  ForEach(device, 1, [=] __device__(int64_t) {
    int64_t present = 0;
    for (int64_t label = 0; label < args.classes; ++label) present += weight_of[label] != 0;
    *share = 1.0 / Max(1, present);
  });

  ForEach(device, args.classes * each, [=] __device__(int64_t run) {
    const double weight_of_class = weight_of[run / each];
    WrongWeight wrong = runs[run].wrong;
    double sum = 0;
    ranking.Walk(run, [&](uint32_t entry, Real weight, bool has_class) {
      double cost = 0;
      if (weight != 0 && weight_of_class != 0) {
        cost = wrong.Take(weight, has_class, weight_of_class);
        sum += cost * LovaszError(static_cast<const Real*>(args.probabilities)[entry], has_class);
      }
      static_cast<Real*>(args.slopes)[entry] = Real(has_class ? -cost : cost) * Real(*share);
    });
    runs[run].sum = sum;
  });
  ForEach(device, args.classes, [=] __device__(int64_t label) {
    double sum = 0;
    for (int64_t run = label * each; run < (label + 1) * each; ++run) sum += runs[run].sum;
    sums[label] = sum;
  });
  ForEach(device, 1, [=] __device__(int64_t) {
    double sum = 0;
    for (int64_t label = 0; label < args.classes; ++label) sum += sums[label];
    *static_cast<Real*>(args.loss) = Real(sum * *share);
  });
}

}  // namespace

void Lovasz(Device& device, const LovaszArgs& args) {
  (args.dtype == DType::kFloat64 ? Charge<double> : Charge<float>)(device, args);
}

}  // namespace tfso::gpu
