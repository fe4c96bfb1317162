#include "cc/cpu/device.h"

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

// ThreadSanitizer cannot see that the host's pool hands work over, so it is told.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char handover;
#define TFSO_HAND_OVER(side) __tsan_##side(&handover)
#else
#define TFSO_HAND_OVER(side)
#endif

namespace tfso::cpu {
namespace {

// One worker's run of adjacent tasks. It has a cache line to itself, so workers do not contend.
struct alignas(64) Share {
  std::atomic<int64_t> next;
  int64_t end;

  int64_t Take() { return next.fetch_add(1, std::memory_order_relaxed); }
};

// The state of one ParallelFor. The pool's threads share ownership of it, because one may start
// only after the loop has ended, and must then still be able to see that no task is left.
struct Loop {
  const int64_t tasks;
  const std::function<void(int64_t, int)>& body;
  std::vector<Share> shares;
  std::fenv_t mode;
  std::atomic<int64_t> finished{0};
  std::mutex mutex;
  std::condition_variable all_finished;
  int64_t failed_task = INT64_MAX;
  std::exception_ptr failure;

  Loop(int64_t tasks, int workers, const std::function<void(int64_t, int)>& body)
      : tasks(tasks), body(body), shares(workers) {
    for (int w = 0; w < workers; ++w) {
      shares[w].next = tasks * w / workers;
      shares[w].end = tasks * (w + 1) / workers;
    }
    std::fegetenv(&mode);
  }

  // A worker does its own share before it helps with the others. From one loop to the next, a core
  // then meets the rows that are already in its cache.
  void Work(int worker) {
    int64_t count = 0;
    for (size_t turn = 0; turn < shares.size(); ++turn) {
      Share& share = shares[(worker + turn) % shares.size()];
      while (share.next < share.end) {
        const int64_t task = share.Take();
        if (task >= share.end) break;
        ++count;
        try {
          body(task, worker);
        } catch (...) {
          std::lock_guard lock(mutex);
          if (task < failed_task) {
            failed_task = task;
            failure = std::current_exception();
          }
        }
      }
    }
    if (count > 0 && finished.fetch_add(count) + count == tasks) {
      std::lock_guard lock(mutex);
      all_finished.notify_one();
    }
  }

  void Wait() {
    // The last task usually ends sooner than a sleeping thread wakes.
    for (int spin = 0; spin < 200000; ++spin) {
      if (finished.load() == tasks) return;
    }
    std::unique_lock lock(mutex);
    all_finished.wait(lock, [&] { return finished.load() == tasks; });
  }
};

}  // namespace

int Device::threads() const { return ThreadsOfHost(); }

void Device::ParallelFor(int64_t tasks, const std::function<void(int64_t, int)>& body) {
  const int workers = Workers(tasks);
  if (workers == 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const auto loop = std::make_shared<Loop>(tasks, workers, body);
  TFSO_HAND_OVER(release);
  RunWorkers(workers, [loop](int worker) {
    TFSO_HAND_OVER(acquire);
    std::fenv_t own;
    std::fegetenv(&own);
    std::fesetenv(&loop->mode);
    loop->Work(worker);
    std::fesetenv(&own);
  });
  loop->Wait();
  if (loop->failure) std::rethrow_exception(std::move(loop->failure));
}

}  // namespace tfso::cpu
