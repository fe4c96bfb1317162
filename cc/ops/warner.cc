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

// The waiting message, or an empty string. It is valid until this thread's next call.
extern "C" __attribute__((visibility("default"))) const char* TfSparseOpsTakeWarning() {
  thread_local std::string taken;
  std::lock_guard lock(pending_warning.mutex);
  taken = std::exchange(pending_warning.message, {});
  return taken.c_str();
}

}  // namespace tfso::ops
