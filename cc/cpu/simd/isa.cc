#include <cstdlib>
#include <string>

#include "cc/core/choices.h"
#include "cc/core/errors.h"
#include "cc/cpu/simd/isa.h"

namespace tfso::cpu {

const char* NameOf(Isa isa) {
  switch (isa) {
    case Isa::kBaseline:
      return "baseline";
    case Isa::kAvx2:
      return "avx2";
    case Isa::kAvx512:
      return "avx512";
  }
  RefuseUnknown("instruction set", int(isa));
}

std::vector<Isa> SupportedIsas() {
  std::vector<Isa> sets{Isa::kBaseline};
#ifdef __x86_64__
  // Every processor with these two also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avx512f")) sets.push_back(Isa::kAvx512);
#endif
  return sets;
}

Isa ChosenIsa() {
  static const Isa chosen = [] {
    const std::vector<Isa> sets = SupportedIsas();
    const char* wanted = std::getenv("TFSO_CPU_ISA");
    if (!wanted || !*wanted) return sets.back();
    std::vector<std::string> names;
    for (Isa isa : sets) {
      names.push_back(NameOf(isa));
      if (names.back() == wanted) return isa;
    }
    Refuse("TFSO_CPU_ISA must be one of ", Tuple(names.data(), names.size()),
           " on this machine, but is ", wanted, ".");
  }();
  return chosen;
}

bool OverwritingPays() {
#ifdef __x86_64__
  // Skylake's server cores overwrite at half the rate of ordinary stores, so they are excepted.
  // When TFSO_CPU_ISA names a narrower set they are not, so that tests on such a machine reach both
  // paths.
  static const bool slow = ChosenIsa() == Isa::kAvx512 &&
                           (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
                            __builtin_cpu_is("cooperlake"));
  return !slow;
#else
  return true;
#endif
}

}  // namespace tfso::cpu
