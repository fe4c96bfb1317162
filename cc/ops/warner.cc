#include "cc/ops/warner.h"

#include <cstdio>
#include <mutex>
#include <utility>

namespace tfso::ops {
namespace {

// One for the process, since TensorFlow may run an eager op on a thread other than the caller's.
struct PendingWarning {
  std::mutex mutex;
  std::string message;
} pending_warning;

}  // namespace

void Warner::Warn(const std::string& message) const {
  if (message.empty()) return;
  if (defers_) {
    std::lock_guard lock(pending_warning.mutex);
    pending_warning.message = message;
  } else if (!has_printed_.exchange(true)) {
    std::fprintf(stderr, "WARNING: tf_sparse_ops: %s\n", message.c_str());
  }
}

std::string TakeWarning() {
  std::lock_guard lock(pending_warning.mutex);
  return std::exchange(pending_warning.message, {});
}

}  // namespace tfso::ops
