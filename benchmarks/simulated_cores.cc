// Takes the place of cc/cpu/device.cc, to simulate more cores than the machine has.
//
// A parallel loop runs its tasks on one thread and times each. They are then replayed on as many
// cores as were asked for, and shared out as the real loop would. Cores that fight over memory
// or caches are not simulated, so a real machine gains less.
#include <cxxabi.h>
#include <time.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "cc/cpu/device.h"

namespace tfso::cpu {
namespace {

constexpr double kWakeUpSeconds = 30e-6;

struct LoopSeconds {
  double measured = 0, simulated = 0;
};

int cores = 1;
std::mutex mutex;
std::map<std::string, LoopSeconds> loops;  // By the mangled type of the loop's body.

double ThreadSeconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

// When the last task ends. A worker does its own share first, and then helps with the next ones.
double Replay(const std::vector<double>& seconds, int workers) {
  const int64_t tasks = seconds.size();
  const auto start_of = [=](int share) { return tasks * share / workers; };
  std::vector<int64_t> next(workers);
  for (int share = 0; share < workers; ++share) next[share] = start_of(share);
  std::vector<double> free_at(workers, kWakeUpSeconds);
  free_at[0] = 0;
  double end = 0;
  for (int64_t started = 0; started < tasks; ++started) {
    const auto worker = std::min_element(free_at.begin(), free_at.end());
    int share = int(worker - free_at.begin());
    while (next[share] == start_of(share + 1)) share = (share + 1) % workers;
    *worker += seconds[next[share]++];
    end = std::max(end, *worker);
  }
  return end;
}

}  // namespace

int Device::threads() const { return dynamic_cast<const OneThread*>(this) ? 1 : cores; }

void Device::ParallelFor(int64_t tasks, const std::function<void(int64_t, int)>& body) {
  if (dynamic_cast<OneThread*>(this)) {  // Its time is part of an outer loop's task.
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  std::vector<double> seconds(Max(0, tasks));
  const double start = ThreadSeconds();
  double last = start;
  for (int64_t task = 0; task < tasks; ++task) {
    body(task, 0);
    const double now = ThreadSeconds();
    seconds[task] = now - last;
    last = now;
  }
  const double simulated = Replay(seconds, Workers(tasks));
  std::lock_guard lock(mutex);
  LoopSeconds& loop = loops[body.target_type().name()];
  loop.measured += ThreadSeconds() - start;  // With the replay, which is no work of the model's.
  loop.simulated += simulated;
}

}  // namespace tfso::cpu

extern "C" __attribute__((visibility("default"))) void TfSparseOpsSimulateCores(int count) {
  tfso::cpu::cores = count;
}

// A line for each loop since the last call: its measured and simulated seconds, and its name.
extern "C" __attribute__((visibility("default"))) const char* TfSparseOpsTakeLoops() {
  using namespace tfso::cpu;
  static std::string lines;
  std::lock_guard lock(mutex);
  lines.clear();
  for (const auto& [type, loop] : loops) {
    char* name = abi::__cxa_demangle(type.c_str(), nullptr, nullptr, nullptr);
    lines += std::to_string(loop.measured) + " " + std::to_string(loop.simulated) + " " +
             (name ? name : type.c_str()) + "\n";
    std::free(name);
  }
  loops.clear();
  return lines.c_str();
}
