// Merging each group of members, such as a voxel's points, channel by channel in one launch.
//
// A small group gets a thread for each channel, and a crowded one gets a whole block. How a group
// is merged depends only on its own size and the channels, so it has the same bits in any company.
#pragma once

#include "cc/core/long_sum.h"
#include "cc/core/reduce.h"
#include "gpu/lanes.cuh"

namespace tfso::gpu {

// A group's members have consecutive numbers.
struct Members {
  int64_t begin, end;

  __device__ int64_t count() const { return end - begin; }
  // One thread can merge up to a run, and then adds in the CPU's order.
  __device__ bool are_crowded() const { return count() > kSumRun; }
};

// The two ways to merge. `Of` takes every `step`-th member from `first` on, and may find none.

// Runs of members are summed in Real, and the runs in float64.
template <class Real>
struct Summing {
  using Result = double;

  template <class ValueOf>
  __device__ static double Of(int64_t first, int64_t end, int step, ValueOf value_of) {
    double total = 0;
    for (; first < end; first += kSumRun * step) {
      const int span = int(Min(kSumRun * step, end - first));
      Real run = 0;
      TFSO_OVERLAP_LOADS
      for (int i = 0; i < span; i += step) run += value_of(first + i);
      total += run;
    }
    return total;
  }

  __device__ static double Merge(double a, double b) { return a + b; }
};

// The first maximum, as Exceeds defines it.
template <class Real>
struct Maximum {
  Real value;
  int64_t member;  // -1 if there is none.
};

template <class Real>
struct Ranking {
  using Result = Maximum<Real>;

  template <class ValueOf>
  __device__ static Result Of(int64_t first, int64_t end, int step, ValueOf value_of) {
    if (first >= end) return {0, -1};
    Result best{value_of(first), first};
    TFSO_OVERLAP_LOADS
    for (int64_t member = first + step; member < end; member += step) {
      const Real value = value_of(member);
      if (Exceeds(value, best.value)) best = {value, member};
    }
    return best;
  }

  __device__ static Result Merge(const Result& a, const Result& b) {
    if (a.member < 0) return b;
    if (b.member < 0) return a;
    const Result earlier = a.member < b.member ? a : b;
    const Result later = a.member < b.member ? b : a;
    return Exceeds(later.value, earlier.value) ? later : earlier;
  }
};

template <class Source, class Finish>
struct GroupParams {
  Source source;
  Finish finish;
  int64_t groups, channels;
  Lanes lanes;
  int tiles;  // Of channels.
  int groups_in_block;
};

// Asking for just four blocks on a multiprocessor lets the compiler use the registers it needs.
template <class Way, class Source, class Finish>
__global__ void __launch_bounds__(Lanes::kThreads, 4)
    MergeGroupsOfBlock(GroupParams<Source, Finish> params) {
  __shared__ Members members[Lanes::kThreads];
  __shared__ unsigned has_crowd;
  const Lanes& lanes = params.lanes;
  const int64_t first_group = int64_t{blockIdx.x / params.tiles} * params.groups_in_block;
  const int groups = int(Min(params.groups_in_block, params.groups - first_group));
  const int64_t channel = int64_t{blockIdx.x % params.tiles} * lanes.across + lanes.place();
  const bool has_work = channel < params.channels && lanes.lane() < lanes.down;
  const auto value_of = [&](int64_t member) { return params.source.Value(member, channel); };

  const int t = threadIdx.x;
  if (t == 0) has_crowd = 0;
  __syncthreads();
  if (t < groups) {
    members[t] = params.source.MembersOf(first_group + t);
    if (members[t].are_crowded()) atomicOr(&has_crowd, 1u);
  }
  __syncthreads();

  for (int g = lanes.lane(); has_work && g < groups; g += lanes.down) {
    const Members own = members[g];
    if (own.are_crowded()) continue;
    params.finish(first_group + g, channel, own.count(), Way::Of(own.begin, own.end, 1, value_of));
  }
  if (!has_crowd) return;

  using Result = typename Way::Result;
  for (int g = 0; g < groups; ++g) {
    const Members crowd = members[g];
    if (!crowd.are_crowded()) continue;
    const int64_t first = has_work ? crowd.begin + lanes.lane() : crowd.end;
    Result result[1] = {Way::Of(first, crowd.end, lanes.down, value_of)};
    lanes.Merge(result, [](const Result& a, const Result& b) { return Way::Merge(a, b); });
    if (has_work && lanes.lane() == 0) {
      params.finish(first_group + g, channel, crowd.count(), result[0]);
    }
  }
}

// `Way` is Summing or Ranking. `source` has MembersOf(group) and Value(member, channel).
// `finish(group, channel, count of members, result)` is called once for each group and channel.
// `members` is about how many there are in all, which changes no result.
template <class Way, class Source, class Finish>
void MergeGroups(Device& device, int64_t groups, int64_t members, int64_t channels, Source source,
                 Finish finish) {
  // A block takes its crowded groups one after another, so the larger they are, the fewer it gets.
  constexpr int64_t kMembersInBlock = 512;
  const int64_t in_block = Clamp(groups * kMembersInBlock / Max(1, members), 1, Lanes::kThreads);
  // 16 channels fill the 32 bytes that a GPU fetches at once, and leave 16 lanes for a crowd.
  const Lanes lanes = Lanes::Over(channels, 16);
  const int64_t tiles = CeilDiv(channels, lanes.across);
  Launch(device, MergeGroupsOfBlock<Way, Source, Finish>, CeilDiv(groups, in_block) * tiles,
         Lanes::kThreads,
         GroupParams<Source, Finish>{source, finish, groups, channels, lanes, int(tiles),
                                     int(in_block)});
}

}  // namespace tfso::gpu
