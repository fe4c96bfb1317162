// The inner loops that move rows, of any type.
#pragma once

#include <cstdint>

namespace tfso::cpu {

// Rows of `bytes` each, to be copied.
struct RowCopy {
  const char* from;
  int64_t inputs;
  char* to;
  int64_t bytes;
  // An ordinary x86 store first fetches the line that it overwrites. This asks for stores straight
  // to memory, which Arm cores make by themselves.
  bool bypass_cache;
};

struct RowLoops {
  // The loops for the chosen instruction set.
  static const RowLoops& Get();

  // to[i] = from[rows[i * row_step]], or zeros for a row out of range.
  void (*gather)(RowCopy copy, const int64_t* rows, int64_t row_step, int64_t count);
  // to[rows[i]] = from[i], for as long as the rows rise through [begin, end). The rest are cleared.
  void (*place)(RowCopy copy, const int64_t* rows, int64_t begin, int64_t end);
  // A memcpy that bypasses the cache.
  void (*stream)(char* to, const char* from, int64_t bytes);
};

}  // namespace tfso::cpu
