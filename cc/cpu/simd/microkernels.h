// The inner loops, compiled once for each instruction set and chosen at run time. They take
// pointers and strides only, and know nothing of threads.
#pragma once

// The *-inl.h files include nothing. Their standard headers come from here, ahead of any target
// pragma, so that no shared inline function is compiled with instructions a machine may lack.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "cc/core/boxes/box_arithmetic.h"
#include "cc/core/dtype.h"
#include "cc/core/grids/pool.h"
#include "cc/core/integers.h"

namespace tfso::cpu {

// The rows that one tap joins within a block of output rows.
struct Pairs {
  const uint32_t* inputs;
  const uint32_t* outputs;  // Counted from the block's first row.
  int64_t count;
};

// This many valid entries follow a list of pairs, for prefetching.
constexpr int kPairLookahead = 48;

template <class T>
struct Rows {
  T* data;
  int64_t stride;
};

// The input rows that each of a block of output rows is pooled from.
struct Members {
  const uint32_t* rows;   // Followed by kMemberLookahead valid entries.
  const int32_t* starts;  // [outputs + 1]
  int64_t outputs;
};
constexpr int kMemberLookahead = 16;

// How a pooled row's gradient is handed back. One of the two is null.
template <class Real>
struct Shares {
  const uint32_t* winners;  // The input row that gets each value.
  const Real* divisors;     // Each input gets the row over this.
};

// Vectors over the columns of a block, for batch norm.
template <class Real>
struct ColumnTerms {
  const Real *mean, *factor, *offset;  // Before its activation, y = (x - mean) * factor + offset.
  Real negative_slope;
};

// Pairs of boxes. The rows of `first` and `second` are the fields of a Box.
template <class Real>
struct BoxRun {
  Overlap kind;
  bool aligned;  // Otherwise every pair has the same first box.
  Real offset;
  Rows<const Real> first, second;
  int64_t count;
};

// The longest run whose gradients are summed. Its boxes and sums fit the first-level cache.
constexpr int64_t kBoxTile = 256;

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

// A `width` is a multiple of `lanes`, unless it is batch norm's.
template <class Real>
struct RealKernels {
  int lanes;

  // Lays a [depth, columns] matrix out for `accumulate`, zero-padded to [depth, width].
  void (*pack)(const Real* matrix, int64_t depth_step, int64_t column_step, int64_t depth,
               int64_t columns, Real* packed);
  // out[o] += in[i] @ packed. Each sum runs over depth in order, whatever pairs are beside it.
  void (*accumulate)(Pairs pairs, Rows<const Real> in, const Real* packed, int64_t depth,
                     int64_t width, Rows<Real> out);
  // sums[depth, width] += outer(in[i], grad[o])
  void (*correlate)(Pairs pairs, Rows<const Real> in, Rows<const Real> grad, int64_t depth,
                    int64_t width, Real* sums);
  // out[o] += in[i] * weights, and sums += in[i] * grad[o]. Rows are `width` apart.
  void (*accumulate_depthwise)(Pairs pairs, const Real* in, const Real* weights, int64_t width,
                               Real* out);
  void (*correlate_depthwise)(Pairs pairs, const Real* in, const Real* grad, int64_t width,
                              Real* sums);

  void (*merge)(Members members, const Real* in, Windows windows, Real* out);
  // The row of each output's first maximum, or kAbsent. `maxima` may be null.
  void (*rank)(Members members, const Real* in, int64_t channels, Real* maxima, uint32_t* winners);
  // Pooling's gradient to the inputs from `first_row` on, whose members are pooled rows.
  void (*share)(Members members, const Real* grad, int64_t channels, Shares<Real> shares,
                int64_t first_row, Real* out);

  // With d = x - shift: sums[0, width) += d, and sums[width, 2 * width) += d * d.
  void (*moments)(const Real* x, int64_t rows, int64_t width, const Real* shift, double* sums);
  void (*normalize)(const Real* x, int64_t rows, int64_t width, ColumnTerms<Real> terms, Real* y);
  // With g the gradient before the activation: sums += g, and g * (x - mean).
  void (*grad_moments)(const Real* x, const Real* grad, int64_t rows, int64_t width,
                       ColumnTerms<Real> terms, double* sums);
  // x_grad = (g - center - (x - mean) * tilt) * factor
  void (*normalize_grad)(const Real* x, const Real* grad, int64_t rows, int64_t width,
                         ColumnTerms<Real> terms, const Real* center, const Real* tilt,
                         Real* x_grad);

  void (*overlaps)(const BoxRun<Real>& run, Real* output);
  // Adds each pair's gradient to the box of one side to sums[kBoxFields, kBoxTile].
  void (*overlap_grads[2])(const BoxRun<Real>& run, const Real* grad, Real* sums);
};

struct Microkernels {
  const char* name;
  // Lists the entries below `limit`, and their indices. Returns how many there are. It
  // prefetches as many entries from `next`.
  int64_t (*compact)(const uint32_t* entries, int64_t count, const uint32_t* next, uint32_t limit,
                     uint32_t* inputs, uint32_t* outputs);
  // Between float32 and either 16-bit type.
  void (*widen)(DType dtype, const void* halves, int64_t count, float* floats);
  void (*narrow)(DType dtype, const float* floats, int64_t count, void* halves);
  // to[i] = from[rows[i * row_step]], or zeros for a row out of range.
  void (*gather)(RowCopy copy, const int64_t* rows, int64_t row_step, int64_t count);
  // to[rows[i]] = from[i], for as long as the rows rise through [begin, end). The rest are cleared.
  void (*place)(RowCopy copy, const int64_t* rows, int64_t begin, int64_t end);
  // A memcpy that bypasses the cache.
  void (*stream)(char* to, const char* from, int64_t bytes);
  // Writes the one input row of each of `count` outputs, or -1. False if one has several.
  bool (*find_sole_inputs)(Table table, int64_t first, int64_t count, int64_t* rows);
  RealKernels<float> f32;
  RealKernels<double> f64;

  template <class Real>
  const RealKernels<Real>& of() const {
    if constexpr (std::is_same_v<Real, float>) {
      return f32;
    } else {
      return f64;
    }
  }
};

// The sets that this machine can run, from the baseline up.
std::vector<const Microkernels*> SupportedMicrokernels();

// The last of those, or the one that the environment variable TFSO_CPU_ISA names.
const Microkernels& Simd();

// Whether it is quicker to overwrite cache lines without fetching them, as streaming stores and a
// long memcpy do.
bool OverwritingPays();

// For a kernel that touches this many bytes. Beyond these, it pushes its own output out of the
// last-level cache, of which a server core reaches about 32 MB.
inline bool ShouldBypassCache(int64_t bytes) { return bytes >= 24 << 20 && OverwritingPays(); }

namespace baseline {
extern const Microkernels kMicrokernels;
}
namespace avx2 {
extern const Microkernels kMicrokernels;
}
namespace avx512 {
extern const Microkernels kMicrokernels;
}

}  // namespace tfso::cpu

#define TFSO_PRAGMA(text) _Pragma(#text)
#define TFSO_UNROLL TFSO_PRAGMA(GCC unroll 32)
#ifdef __clang__
#define TFSO_INDEPENDENT TFSO_PRAGMA(clang loop vectorize(assume_safety))
#define TFSO_BEGIN_TARGET(features) \
  TFSO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TFSO_END_TARGET TFSO_PRAGMA(clang attribute pop)
#else
#define TFSO_INDEPENDENT TFSO_PRAGMA(GCC ivdep)
#define TFSO_BEGIN_TARGET(features) TFSO_PRAGMA(GCC push_options) TFSO_PRAGMA(GCC target(features))
#define TFSO_END_TARGET TFSO_PRAGMA(GCC pop_options)
#endif
