// How a kernel warns the user. TensorFlow's log will not do, since TF_CPP_MIN_LOG_LEVEL hides it.
#pragma once

#include <atomic>
#include <string>

namespace tfso::ops {

// One for each op that may warn. Safe to call from any thread.
class Warner {
 public:
  // With `defers`, a message waits for Python to fetch it through TakeWarning, and
  // replaces any that is still waiting. Otherwise the first message goes to stderr.
  explicit Warner(bool defers) : defers_(defers) {}

  // An empty message is no warning.
  void Warn(const std::string& message) const;

 private:
  const bool defers_;
  mutable std::atomic<bool> has_printed_{false};
};

// The message that is waiting, or an empty string.
std::string TakeWarning();

}  // namespace tfso::ops
