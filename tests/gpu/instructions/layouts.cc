// Prints where the emulator and CuTe each place every value of every lane, a line for each:
// the instruction and operand, "ours" or "cute", and then row,column for each (lane, value).
#include <cstdio>
#include <cute/tensor.hpp>

#include "gpu/kernel_emulator/fragments.h"

namespace {

using namespace tfso::gpu::emulator;

template <class PlaceOf>
void Print(const char* name, const char* operand, const char* whose, int values, PlaceOf place_of) {
  std::printf("%s/%s %s", name, operand, whose);
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < values; ++value) {
      const Place place = place_of(lane, value);
      std::printf(" %d,%d", place.row, place.column);
    }
  }
  std::printf("\n");
}

// CuTe numbers the elements of its (M, K), (N, K) and (M, N) matrices with the first axis fastest.
template <class Instruction>
void PrintMma(const char* name, int depth, int per_register) {
  using Traits = cute::MMA_Traits<Instruction>;
  const typename Traits::ALayout left;
  const typename Traits::BLayout right;
  const typename Traits::CLayout sums;
  Print(name, "left", "ours", 16 * depth / 32,
        [&](int lane, int value) { return PlaceInLeft(lane, value, per_register); });
  Print(name, "left", "cute", cute::size<1>(left), [&](int lane, int value) {
    const int index = left(lane, value);
    return Place{index % 16, index / 16};
  });
  Print(name, "right", "ours", depth * 8 / 32,
        [&](int lane, int value) { return PlaceInRight(lane, value, per_register); });
  Print(name, "right", "cute", cute::size<1>(right), [&](int lane, int value) {
    const int index = right(lane, value);
    return Place{index / 8, index % 8};
  });
  Print(name, "sums", "ours", 4, PlaceInSums);
  Print(name, "sums", "cute", cute::size<1>(sums), [&](int lane, int value) {
    const int index = sums(lane, value);
    return Place{index % 16, index / 16};
  });
}

// CuTe gives a number to each bit that is copied, on both sides. The source side is searched for
// it.
template <class Instruction>
void PrintLoad(const char* name, bool transposes) {
  using Traits = cute::Copy_Traits<Instruction>;
  const typename Traits::SrcLayout source;
  const typename Traits::DstLayout target;
  Print(name, "rows", "ours", 8,
        [&](int lane, int value) { return PlaceInLoadedRows(lane, value, transposes); });
  Print(name, "rows", "cute", cute::size<1>(target) / 16, [&](int lane, int value) {
    for (int row = 0; row < 32; ++row) {
      for (int column = 0; column < 8; ++column) {
        if (source(row, column * 16) == target(lane, value * 16)) return Place{row, column};
      }
    }
    return Place{-1, -1};
  });
}

}  // namespace

int main() {
  PrintMma<cute::SM80_16x8x16_F32F16F16F32_TN>("float16", 16, 2);
  PrintMma<cute::SM80_16x8x16_F32BF16BF16F32_TN>("bfloat16", 16, 2);
  PrintMma<cute::SM80_16x8x8_F32TF32TF32F32_TN>("tf32", 8, 1);
  PrintMma<cute::SM75_16x8x8_F32F16F16F32_TN>("float16_sm75", 8, 2);
  PrintLoad<cute::SM75_U32x4_LDSM_N>("ldmatrix", false);
  PrintLoad<cute::SM75_U16x8_LDSM_T>("ldmatrix_trans", true);
}
