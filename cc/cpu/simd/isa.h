// Which instructions the inner loops run with.
#pragma once

#include <cstdint>
#include <vector>

namespace tfso::cpu {

// The vectors that float loops use.
enum class Isa { kBaseline, kAvx2, kAvx512 };

// How bytes are multiplied. These are separate features, which wider vectors do not imply.
enum class Int8Isa { kBaseline, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kNeonDot };

struct InstructionSet {
  const char* name;
  Isa floats;
  Int8Isa int8;
  bool multiplies_bfloat16 = false;
};

// The sets that this machine can run, from the slowest to the fastest.
std::vector<InstructionSet> SupportedSets();

// The last of those, or the one that the environment variable TFSO_CPU_ISA names. Throws
// InvalidArgument if it names another.
const InstructionSet& ChosenSet();
inline Isa ChosenIsa() { return ChosenSet().floats; }

// Whether it is quicker to overwrite cache lines without fetching them, as streaming stores and a
// long memcpy do.
bool OverwritingPays();

// Whether a kernel that touches this many bytes should write straight to memory. A server core
// reaches about 32 MB of last-level cache, so a larger job would evict its own output anyway.
inline bool ShouldBypassCache(int64_t bytes) { return bytes >= 24 << 20 && OverwritingPays(); }

}  // namespace tfso::cpu
