#include "cc/cpu/simd/isa.h"

#include <cstdlib>
#include <string>

#ifdef __aarch64__
#include <sys/auxv.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#include "cc/core/errors.h"

namespace tfso::cpu {

std::vector<InstructionSet> SupportedSets() {
  std::vector<InstructionSet> sets{{"baseline", Isa::kBaseline, Int8Isa::kBaseline}};
#ifdef __aarch64__
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) {
    sets.push_back({"neon_dot", Isa::kBaseline, Int8Isa::kNeonDot});
  }
#elif defined(__x86_64__)
  // Every processor with these two also has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back({"avx2", Isa::kAvx2, Int8Isa::kAvx2});
  // Clang's __builtin_cpu_supports does not know AVX-VNNI before version 18.
  unsigned features = 0;
  unsigned unused;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  if (features & bit_AVXVNNI) sets.push_back({"avx_vnni", Isa::kAvx2, Int8Isa::kAvxVnni});

  if (!__builtin_cpu_supports("avx512f")) return sets;
  const bool has_bytes = __builtin_cpu_supports("avx512bw");
  sets.push_back({"avx512", Isa::kAvx512, has_bytes ? Int8Isa::kAvx512 : Int8Isa::kAvx2});
  if (!has_bytes || !__builtin_cpu_supports("avx512vnni")) return sets;
  sets.push_back({"avx512_vnni", Isa::kAvx512, Int8Isa::kAvx512Vnni});
  if (__builtin_cpu_supports("avx512bf16")) {
    // On AMD's cores the instruction makes twice as many products as float32's does. On Intel's it
    // makes half as many, so there it is not the last set. Timing it would change the bits from run
    // to run.
    const auto place = __builtin_cpu_is("amd") ? sets.end() : sets.end() - 1;
    sets.insert(place, {"avx512_bf16", Isa::kAvx512, Int8Isa::kAvx512Vnni, true});
  }
#endif
  return sets;
}

const InstructionSet& ChosenSet() {
  static const InstructionSet chosen = [] {
    const std::vector<InstructionSet> sets = SupportedSets();
    const char* wanted = std::getenv("TFSO_CPU_ISA");
    if (!wanted || !*wanted) return sets.back();
    std::vector<std::string> names;
    for (const InstructionSet& set : sets) {
      names.push_back(set.name);
      if (names.back() == wanted) return set;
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
