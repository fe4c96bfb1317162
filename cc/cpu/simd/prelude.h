// The *-inl.h files include no ordinary header. Those come from here, ahead of any target pragma,
// so that no shared inline function is compiled with instructions that a machine may lack.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __aarch64__
#include <arm_neon.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

#include "cc/core/dtype.h"
#include "cc/core/integers.h"
#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/pragmas.h"
