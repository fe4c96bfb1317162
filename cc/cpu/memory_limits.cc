#include "cc/cpu/memory_limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <new>
#include <sstream>

namespace tfso::cpu {
namespace {

bool ListHas(const std::string& list, const std::string& name) {
  return ("," + list + ",").find("," + name + ",") != std::string::npos;
}

// A file that is missing, or that says "max", sets no limit.
size_t LimitIn(const std::string& path) {
  size_t bytes;
  return std::ifstream(path) >> bytes ? bytes : kNoLimit;
}

// Version 1 also states the limit of the parents, which a container cannot see.
size_t InheritedLimitIn(const std::string& path) {
  std::ifstream file(path);
  std::string name;
  for (size_t bytes; file >> name >> bytes;) {
    if (name == "hierarchical_memory_limit") return bytes;
  }
  return kNoLimit;
}

// The process's group, from lines such as "4:memory:/a/b" in version 1 and "0::/a/b" in version 2.
std::string OwnGroup(const std::string& root, bool is_version_2) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string number, controllers, group;
  while (getline(file, number, ':') && getline(file, controllers, ':') && getline(file, group)) {
    if (is_version_2 ? controllers.empty() : ListHas(controllers, "memory")) return group;
  }
  return "/";
}

// `folder` shows the group `top`, which in a container is the container's own.
size_t LimitUnderMount(const std::string& folder, const std::string& top, std::string group) {
  if (top != "/") group = (group + "/").rfind(top + "/", 0) == 0 ? group.substr(top.size()) : "";
  size_t least = kNoLimit;
  while (true) {
    const std::string files = folder + group + "/memory.";
    least = std::min({least, LimitIn(files + "max"), LimitIn(files + "high"),
                      LimitIn(files + "limit_in_bytes"), InheritedLimitIn(files + "stat")});
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

// What RLIMIT_AS and RLIMIT_DATA leave. With neither set, it reads no file.
size_t SpareInProcess(size_t reclaimable_bytes) {
  rlimit all, data;
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return kNoLimit;

  size_t all_pages = 0, data_pages = 0, other;
  std::ifstream("/proc/self/statm") >> all_pages >> other >> other >> other >> other >> data_pages;
  const auto spare = [&](size_t limit, size_t pages) {
    const size_t mapped = pages * sysconf(_SC_PAGESIZE);
    const size_t needed = mapped - std::min(mapped, reclaimable_bytes);
    return limit - std::min(limit, needed);
  };
  return std::min(spare(all.rlim_cur, all_pages), spare(data.rlim_cur, data_pages));
}

}  // namespace

size_t CgroupMemoryLimit(const std::string& root) {
  size_t least = kNoLimit;
  // A line is "40 36 0:36 /top /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory", with any number
  // of fields before the dash.
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    std::istringstream fields(line);
    std::string other, top, folder, type, options;
    fields >> other >> other >> other >> top >> folder;
    while (fields >> other && other != "-") continue;
    fields >> type >> other >> options;
    const bool is_version_2 = type == "cgroup2";
    if (!is_version_2 && !(type == "cgroup" && ListHas(options, "memory"))) continue;
    least = std::min(least, LimitUnderMount(root + folder, top, OwnGroup(root, is_version_2)));
  }
  return least;
}

size_t MemoryLimits::Least(size_t reclaimable_bytes) noexcept {
  try {
    const auto now = std::chrono::steady_clock::now();
    if (now >= next_reading_) {
      const size_t machine = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
      outer_limit_ = std::min(machine, CgroupMemoryLimit());
      next_reading_ = now + std::chrono::seconds(1);
    }
    return std::min(outer_limit_, SpareInProcess(reclaimable_bytes));
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

}  // namespace tfso::cpu
