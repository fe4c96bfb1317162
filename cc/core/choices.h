// Choosing among the values of an enum, such that an unknown one never passes for another.
//
// Code that depends on an enum uses a switch without a default, so the compiler names a value that
// was left out, and calls RefuseUnknown after it.
#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

#include "cc/core/errors.h"
#include "cc/core/platform.h"

namespace tfso {

// For a fault of ours, not of the input. Device code cannot throw, so there the launch fails.
[[noreturn]] TFSO_SHARED void RefuseUnknown([[maybe_unused]] const char* what,
                                            [[maybe_unused]] int value) {
#ifdef __CUDA_ARCH__
  __trap();
  __builtin_unreachable();
#else
  throw std::logic_error(Message("This kernel has no case for ", what, " ", value, "."));
#endif
}

// The value that `name` stands for. `argument` is for the message when there is none.
template <class Enum>
Enum ChoiceNamed(const char* argument, const std::string& name,
                 std::initializer_list<std::pair<const char*, Enum>> choices) {
  std::string known;
  for (const auto& [spelling, value] : choices) {
    if (name == spelling) return value;
    known += Message(known.empty() ? "'" : ", '", spelling, "'");
  }
  Refuse("`", argument, "` must be one of ", known, ", but is '", name, "'.");
}

}  // namespace tfso
