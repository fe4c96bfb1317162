#include <algorithm>
#include <atomic>

#include "cc/core/long_sum.h"
#include "cc/core/points/features.h"
#include "cc/core/points/modes.h"
#include "cc/cpu/device.h"
#include "cc/cpu/precision.h"

namespace tfso::cpu {
namespace {

// Calls `body(point, row)` for every point, in no order.
template <class Body>
void ForPoints(Device& device, const PointMap& map, Body body) {
  device.ParallelRanges(map.points, StreamGrain(8 * map.channels), [=](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      const int64_t row = map.site[point];
      if (row < -1 || row >= map.sites) RefuseSite(point, row, map.sites);
      body(point, row);
    }
  });
}

// Calls `add(point, row)` for every point that has a site. A thread owns a range of rows, and picks
// their points out of all of them, so each site sees its points in their given order. It calls
// `start(first, last)` on its range before, and `finish(first, last)` after.
template <class Start, class Add, class Finish>
void ForPointsBySite(Device& device, const PointMap& map, Start start, Add add, Finish finish) {
  // Every thread reads all of `site`, so another one only pays for a large amount of work.
  const int64_t work = map.points * (map.channels + 8);
  const int64_t parts = device.Workers(work / (1 << 17));
  device.ParallelRanges(
      map.sites, Max(1, CeilDiv(map.sites, parts)), [=](int64_t first, int64_t last) {
        start(first, last);
        constexpr int64_t kBatch = 512;
        int64_t owned[kBatch];
        for (int64_t begin = 0; begin < map.points; begin += kBatch) {
          int64_t count = 0;
          for (int64_t point = begin; point < Min(map.points, begin + kBatch); ++point) {
            const int64_t row = map.site[point];
            if (row < -1 || row >= map.sites) RefuseSite(point, row, map.sites);
            // Others' points are written too, and then overwritten. That avoids an unpredictable
            // branch.
            owned[count] = point;
            count += uint64_t(row - first) < uint64_t(last - first);
          }
          for (int64_t i = 0; i < count; ++i) add(owned[i], map.site[owned[i]]);
        }
        finish(first, last);
      });
}

// The point that each site takes its value from, or -1. A maximum and a mode have one for each
// channel.
template <class T>
class Winners {
 public:
  Winners(Device& device, const PointMap& map, Reduce reduce, const T* values)
      : channel_step_(reduce == Reduce::kMax || reduce == Reduce::kMode ? 1 : 0),
        width_(channel_step_ == 1 ? map.channels : 1),
        points_(device.Scratch<int64_t>(map.sites, width_)) {
    if (reduce == Reduce::kMode) {
      FindModes(device, map, values, points_);
      return;
    }
    if (reduce != Reduce::kMax && reduce != Reduce::kFirst && reduce != Reduce::kLast) {
      RefuseUnknown("reduce", int(reduce));
    }
    const int64_t width = width_;
    int64_t* points = points_;
    ForPointsBySite(
        device, map,
        [=](int64_t first, int64_t last) {
          std::fill(points + first * width, points + last * width, -1);
        },
        [=](int64_t point, int64_t row) {
          int64_t* best = points + row * width;
          if (*best < 0 || reduce == Reduce::kLast) {
            std::fill_n(best, width, point);
            return;
          }
          if (reduce == Reduce::kFirst) return;
          for (int64_t c = 0; c < width; ++c) {
            const bool wins = Exceeds(RealOf<T>(values[point * width + c]),
                                      RealOf<T>(values[best[c] * width + c]));
            best[c] = wins ? point : best[c];
          }
        },
        [](int64_t, int64_t) {});
  }

  int64_t operator()(int64_t row, int64_t channel) const {
    return points_[row * width_ + channel * channel_step_];
  }

 private:
  int64_t channel_step_;  // 0 where all channels share a winner.
  int64_t width_;         // The winners of one site.
  int64_t* points_;
};

template <class T>
void Select(Device& device, const ReducePointsArgs& args) {
  const int64_t channels = args.map.channels;
  const T* values = static_cast<const T*>(args.values);
  const Winners<T> winners(device, args.map, args.reduce, values);
  device.ParallelRanges(args.map.sites, StreamGrain(8 * channels),
                        [&](int64_t first, int64_t last) {
                          for (int64_t row = first; row < last; ++row) {
                            for (int64_t c = 0; c < channels; ++c) {
                              const int64_t point = winners(row, c);
                              static_cast<T*>(args.output)[row * channels + c] =
                                  point < 0 ? T{} : values[point * channels + c];
                            }
                          }
                        });
}

// The float64 part of a LongSum, for the few sites that have kSumRun points or more. Such a site
// takes a slot when it finishes its first run. Which slot it gets does not affect its sum.
class CrowdedSites {
 public:
  CrowdedSites(Device& device, const PointMap& map)
      : channels_(map.channels),
        slot_of_(device.Scratch<int32_t>(map.sites)),
        totals_(device.Scratch<double>(Min(map.sites, map.points / kSumRun), map.channels)) {}

  // Moves the sums of a run into the totals of its site, which has had `count` points so far.
  template <class Real>
  __attribute__((noinline)) void EndRun(int64_t row, int64_t count, Real* run) {
    if (count == kSumRun) {
      slot_of_[row] = slots_taken_++;
      std::fill_n(Totals(row), channels_, 0.0);
    }
    double* totals = Totals(row);
    for (int64_t c = 0; c < channels_; ++c) totals[c] += run[c];
    std::fill_n(run, channels_, Real{0});
  }

  double* Totals(int64_t row) const { return totals_ + slot_of_[row] * channels_; }

 private:
  const int64_t channels_;
  int32_t* const slot_of_;
  double* const totals_;
  std::atomic<int32_t> slots_taken_{0};
};

// Gives the bits of a LongSum for each value. `add_point(point, sums)` adds a point to a row.
template <class T, class AddPoint, class Real = RealOf<T>>
void Sum(Device& device, const ReducePointsArgs& args, AddPoint add_point) {
  const int64_t channels = args.map.channels;
  Real* sums = std::is_same_v<T, Real> ? static_cast<Real*>(args.output)
                                       : device.Scratch<Real>(args.map.sites, channels);
  int64_t* counts = device.Scratch<int64_t>(args.map.sites);
  CrowdedSites crowded(device, args.map);
  const bool is_mean = args.reduce == Reduce::kMean;

  const auto start = [=](int64_t first, int64_t last) {
    std::fill(sums + first * channels, sums + last * channels, Real{0});
    std::fill(counts + first, counts + last, 0);
  };
  const auto add = [=, &crowded](int64_t point, int64_t row) {
    const int64_t count = counts[row] + 1;
    counts[row] = count;
    Real* sum = sums + row * channels;
    add_point(point, sum);
    if (__builtin_expect(count % kSumRun == 0, 0)) crowded.EndRun(row, count, sum);
  };
  const auto finish = [=, &crowded](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      Real* sum = sums + row * channels;
      if (counts[row] >= kSumRun) {
        const double* totals = crowded.Totals(row);
        const int64_t divisor = is_mean ? counts[row] : 1;
        for (int64_t c = 0; c < channels; ++c) sum[c] = Real((totals[c] + sum[c]) / divisor);
      } else if (is_mean) {
        const Real divisor = Max(1, counts[row]);
        for (int64_t c = 0; c < channels; ++c) sum[c] /= divisor;
      }
    }
    Write(args.map.dtype, sums + first * channels, (last - first) * channels, args.output,
          first * channels);
  };
  ForPointsBySite(device, args.map, start, add, finish);
}

// Fills `args.output` with `share(point, row, channel, gradient of that row and channel)`.
template <class T, class Share>
void Distribute(Device& device, const ReducePointsGradArgs& args, Share share) {
  const int64_t channels = args.map.channels;
  ForPoints(device, args.map, [=](int64_t point, int64_t row) {
    T* output = static_cast<T*>(args.output) + point * channels;
    if (row < 0) {
      std::fill_n(output, channels, T{});
      return;
    }
    const T* grad = static_cast<const T*>(args.grad) + row * channels;
    for (int64_t c = 0; c < channels; ++c) output[c] = share(point, row, c, grad[c]);
  });
}

}  // namespace

void CheckPointSites(Device& device, const PointMap& map) {
  ForPoints(device, {map.dtype, map.points, map.sites, 1, map.site}, [](int64_t, int64_t) {});
}

void FirstPoints(Device& device, const PointMap& map, int64_t most, int64_t* output) {
  int64_t* counts = device.Scratch<int64_t>(map.sites);
  std::fill_n(counts, map.sites, 0);
  for (int64_t point = 0; point < map.points; ++point) {
    const int64_t row = map.site[point];
    if (row < -1 || row >= map.sites) RefuseSite(point, row, map.sites);
    output[point] = row >= 0 && counts[row]++ < most ? row : -1;
  }
}

void ReducePoints(Device& device, const ReducePointsArgs& args) {
  WithType(args.map.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (Selects(args.reduce)) return Select<T>(device, args);
    const T* values = static_cast<const T*>(args.values);
    const int64_t channels = args.map.channels;
    Sum<T>(device, args, [=](int64_t point, RealOf<T>* __restrict sum) {
      for (int64_t c = 0; c < channels; ++c) sum[c] += RealOf<T>(values[point * channels + c]);
    });
  });
}

void WeightedSums(Device& device, const WeightedSumsArgs& args) {
  WithType(args.map.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Real = RealOf<T>;
    const int64_t channels = args.map.channels;
    const Real* values = Padded<Real>(device, args.map.dtype, args.values,
                                      args.map.points / args.corners, channels, channels);
    const auto add_point = [=](int64_t point, Real* __restrict sum) {
      const Real weight = Real(args.weights[point]);
      const Real* row = values + Division(point, args.corners).quotient * channels;
      for (int64_t c = 0; c < channels; ++c) sum[c] += weight * row[c];
    };
    Sum<T>(device, {args.map, Reduce::kSum, args.values, args.output}, add_point);
  });
}

void ReducePointsGrad(Device& device, const ReducePointsGradArgs& args) {
  WithType(args.map.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (Selects(args.reduce)) {
      const Winners<T> winners(device, args.map, args.reduce, static_cast<const T*>(args.values));
      return Distribute<T>(device, args, [=](int64_t point, int64_t row, int64_t c, T grad) {
        return winners(row, c) == point ? grad : zero;
      });
    }
    int64_t* counts = device.Scratch<int64_t>(args.map.sites);
    ForPointsBySite(
        device, args.map,
        [=](int64_t first, int64_t last) { std::fill(counts + first, counts + last, 0); },
        [=](int64_t, int64_t row) { ++counts[row]; }, [](int64_t, int64_t) {});
    Distribute<T>(device, args, [=](int64_t, int64_t row, int64_t, T grad) {
      return args.reduce == Reduce::kMean ? T(RealOf<T>(grad) / counts[row]) : grad;
    });
  });
}

}  // namespace tfso::cpu
