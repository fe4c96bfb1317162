#pragma once

#include <cfenv>

namespace tfso {

// While it lives, this thread keeps subnormals. TensorFlow's threads read them as zero.
class ExactFloats {
 public:
  ExactFloats() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~ExactFloats() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace tfso
