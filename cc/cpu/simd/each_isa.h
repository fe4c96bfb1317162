// Compiles one file of inner loops once for each instruction set. Inner loops take pointers and
// strides only, and know nothing of threads.
//
// A feature has three files here. pool.h declares a struct of function pointers. pool-inl.h writes
// the loops and lists them in a constant, kLoops. pool.cc joins the two:
//
//   #define TFSO_LOOPS_FILE "cc/cpu/simd/pool-inl.h"
//   #include "cc/cpu/simd/each_isa.h"
//   ...
//   return TFSO_FOR_CHOSEN_ISA(kLoops<Real>);
//
// The loops may use vector-inl.h, and what every instruction set's own file defines: kVectorBytes,
// kRegisters, MulAdd, SquareRoot, LanesBelow, LanesAtMost, LanesNotZero, StreamStore,
// FinishStreaming, CompactStep, WidenStep and NarrowStep.
#pragma once

#include "cc/cpu/simd/prelude.h"

namespace tfso::cpu::baseline {
namespace {
#include "cc/cpu/simd/baseline-inl.h"
#include "cc/cpu/simd/vector-inl.h"
#include TFSO_LOOPS_FILE
}  // namespace
}  // namespace tfso::cpu::baseline

#ifdef __x86_64__
namespace tfso::cpu::avx2 {
namespace {
TFSO_BEGIN_TARGET("avx2,fma,f16c,popcnt")
#include "cc/cpu/simd/avx2-inl.h"
#include "cc/cpu/simd/vector-inl.h"
#include TFSO_LOOPS_FILE
TFSO_END_TARGET
}  // namespace
}  // namespace tfso::cpu::avx2

namespace tfso::cpu::avx512 {
namespace {
TFSO_BEGIN_TARGET("avx512f,avx2,fma,f16c,popcnt")
#include "cc/cpu/simd/avx512-inl.h"
#include "cc/cpu/simd/vector-inl.h"
#include TFSO_LOOPS_FILE
TFSO_END_TARGET
}  // namespace
}  // namespace tfso::cpu::avx512

// In the order of the values of Isa.
#define TFSO_FOR_CHOSEN_ISA(name) \
  *std::array{&baseline::name, &avx2::name, &avx512::name}[static_cast<int>(ChosenIsa())]
#else
#define TFSO_FOR_CHOSEN_ISA(name) *std::array{&baseline::name}[static_cast<int>(ChosenIsa())]
#endif
