#include <cstdlib>
#include <string>

#include "cc/core/errors.h"
#include "cc/cpu/simd/microkernels.h"

namespace tfso::cpu {

std::vector<const Microkernels*> SupportedMicrokernels() {
  std::vector<const Microkernels*> sets{&baseline::kMicrokernels};
#ifdef __x86_64__
  // Every processor with these two also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    sets.push_back(&avx2::kMicrokernels);
  if (__builtin_cpu_supports("avx512f")) sets.push_back(&avx512::kMicrokernels);
#endif
  return sets;
}

const Microkernels& Simd() {
  static const Microkernels* const chosen = [] {
    const std::vector<const Microkernels*> sets = SupportedMicrokernels();
    const char* wanted = std::getenv("TFSO_CPU_ISA");
    if (!wanted || !*wanted) return sets.back();
    std::vector<std::string> names;
    for (const Microkernels* set : sets) {
      if (names.emplace_back(set->name) == wanted) return set;
    }
    Refuse("TFSO_CPU_ISA must be one of ", Tuple(names.data(), names.size()),
           " on this machine, but is ", wanted, ".");
  }();
  return *chosen;
}

bool OverwritingPays() {
#ifdef __x86_64__
  // Skylake's server cores overwrite at half the rate of ordinary stores. Pinned to a narrower set
  // they overwrite all the same, so that the tests reach both ways there.
  static const bool slow = &Simd() == &avx512::kMicrokernels &&
                           (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
                            __builtin_cpu_is("cooperlake"));
  return !slow;
#else
  return true;
#endif
}

}  // namespace tfso::cpu
