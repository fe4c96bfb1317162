// Hints to the compiler, in GCC's spelling and in Clang's. TFSO_INDEPENDENT promises that no turn
// of the next loop reads what another writes, which lets it vectorise.
#pragma once

#define TFSO_INLINE inline __attribute__((always_inline))
#define TFSO_PRAGMA(text) _Pragma(#text)
#define TFSO_UNROLL TFSO_PRAGMA(GCC unroll 32)
#define TFSO_UNROLL_BY_4 TFSO_PRAGMA(GCC unroll 4)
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
