// How much memory this process may use, by the machine's, its cgroups' and its own limits.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tfso::cpu {

constexpr size_t kNoLimit = SIZE_MAX;

// The least limit of this process's cgroup and of those above it, in either version of cgroups.
// Tests give a `root` folder that stands in for "/".
size_t CgroupMemoryLimit(const std::string& root = "");

// Any limit may be set while the process runs. Not safe to call from two threads at once.
class MemoryLimits {
 public:
  // The least of the machine's memory, the cgroups' limits, and what RLIMIT_AS and RLIMIT_DATA
  // leave. TensorFlow maps gigabytes that it never touches, so with those two only the spare part
  // counts. `reclaimable_bytes` are mapped now, and count as spare.
  size_t Least(size_t reclaimable_bytes) noexcept;

 private:
  // The machine's and the cgroups' take several files to find, so they are read once a second.
  std::chrono::steady_clock::time_point next_reading_;
  size_t outer_limit_ = 0;
};

}  // namespace tfso::cpu
