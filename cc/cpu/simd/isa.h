// Which instruction set the inner loops run with.
#pragma once

#include <cstdint>
#include <vector>

namespace tfso::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };

const char* NameOf(Isa isa);

// The sets that this machine can run, from the baseline up.
std::vector<Isa> SupportedIsas();

// The last of those, or the one that the environment variable TFSO_CPU_ISA names. Throws
// InvalidArgument if it names another.
Isa ChosenIsa();

// Whether it is quicker to overwrite cache lines without fetching them, as streaming stores and a
// long memcpy do.
bool OverwritingPays();

// Whether a kernel that touches this many bytes should write straight to memory. A server core
// reaches about 32 MB of last-level cache, so a larger job would evict its own output anyway.
inline bool ShouldBypassCache(int64_t bytes) { return bytes >= 24 << 20 && OverwritingPays(); }

}  // namespace tfso::cpu
