// What a CPU kernel may use: threads and scratch memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "cc/core/integers.h"
#include "cc/core/scratch.h"

namespace tfso::cpu {

class Device : public ScratchLender {
 public:
  // How many threads to share work among.
  int threads() const;

  // Runs `body(task, worker)` for every task. `worker` is below Workers(tasks), and no two calls
  // that overlap share one. Of the tasks that throw, the first one's exception comes back.
  // Every worker takes on the caller's floating-point mode.
  void ParallelFor(int64_t tasks, const std::function<void(int64_t task, int worker)>& body);
  int Workers(int64_t tasks) const { return static_cast<int>(Clamp(tasks, 1, threads())); }

  // Runs `body(begin, end)` over [0, count) in chunks of `grain`.
  template <class Body>
  void ParallelRanges(int64_t count, int64_t grain, Body&& body) {
    if (count <= 0) return;
    if (count <= grain) return body(int64_t{0}, count);
    ParallelFor(CeilDiv(count, grain),
                [&](int64_t task, int) { body(task * grain, Min(count, (task + 1) * grain)); });
  }

  // These two let an op treat both devices alike. What a GPU must copy from the host, the CPU reads
  // where it is.
  void Zero(void* data, int64_t bytes) { std::fill_n(static_cast<char*>(data), bytes, 0); }
  template <class T>
  const T* Upload(const T* values, int64_t /*count*/) {
    return values;
  }

 private:
  virtual int ThreadsOfHost() const = 0;

  // Calls `work(worker)` for each worker below `count`, on any threads. It may return before the
  // others have even started, but not before `work(0)` has returned.
  virtual void RunWorkers(int count, const std::function<void(int worker)>& work) = 0;
};

// For a routine that takes a device, when it is called inside a parallel loop. It lends no memory.
class OneThread final : public Device {
 private:
  int ThreadsOfHost() const override { return 1; }
  void* Allocate(int64_t) override { throw std::bad_alloc(); }
  void RunWorkers(int, const std::function<void(int)>& work) override { work(0); }
};

// Rows in a task of a light loop: tens of microseconds, about what waking a thread costs.
constexpr int64_t kRowGrain = 4096;

// The same for a loop that streams `row_bytes` a row.
inline int64_t StreamGrain(int64_t row_bytes) { return Max(1, (256 << 10) / Max(1, row_bytes)); }

}  // namespace tfso::cpu
