#include "cc/cpu/device.h"

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

// ThreadSanitizer cannot see that TensorFlow's pool hands work over, so it is told.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char handover;
#define TFSO_HAND_OVER(side) __tsan_##side(&handover)
#else
#define TFSO_HAND_OVER(side)
#endif

namespace tfso::cpu {
namespace {

// Shared with helpers, which may start after the loop has ended and then find no task.
struct Loop {
  int64_t tasks;
  const std::function<void(int64_t, int)>* body;
  std::fenv_t mode;
  std::atomic<int64_t> next{0}, finished{0};
  std::mutex mutex;
  std::condition_variable all_finished;
  int64_t failed_task = INT64_MAX;
  std::exception_ptr failure;

  void Work(int worker) {
    int64_t count = 0;
    for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks; ++count) {
      try {
        (*body)(task, worker);
      } catch (...) {
        std::lock_guard lock(mutex);
        if (task < failed_task) failed_task = task, failure = std::current_exception();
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

void Device::ParallelFor(int64_t tasks, const std::function<void(int64_t, int)>& body) {
  const int workers = Workers(tasks);
  if (workers == 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const auto loop = std::make_shared<Loop>();
  loop->tasks = tasks;
  loop->body = &body;
  std::fegetenv(&loop->mode);
  for (int worker = 1; worker < workers; ++worker) {
    std::function<void()> help = [loop, worker] {
      TFSO_HAND_OVER(acquire);
      std::fenv_t own;
      std::fegetenv(&own);
      std::fesetenv(&loop->mode);
      loop->Work(worker);
      std::fesetenv(&own);
    };
    TFSO_HAND_OVER(release);
    Schedule(std::move(help));
  }
  loop->Work(0);
  loop->Wait();
  if (loop->failure) std::rethrow_exception(std::move(loop->failure));
}

}  // namespace tfso::cpu
