// Which element of a matrix each lane of a warp holds, in the tensor cores' instructions.
//
// `value` numbers a lane's elements in the order of its registers, the low half of each first. A
// register has `per_register` of them: two of a 16-bit type, or one float.
#pragma once

namespace tfso::gpu::emulator {

struct Place {
  int row;
  int column;
};

// The left factor, 16 x K. Its four registers are the upper left, lower left, upper right and lower
// right quarters. The instruction of half the depth has the first two.
constexpr Place PlaceInLeft(int lane, int value, int per_register) {
  const int quarter = value / per_register;
  const int register_in_row = quarter / 2 * 4 + lane % 4;
  return {quarter % 2 * 8 + lane / 4, register_in_row * per_register + value % per_register};
}

// The right factor, K x 8. Its two registers are the upper and lower halves.
constexpr Place PlaceInRight(int lane, int value, int per_register) {
  const int register_in_column = value / per_register * 4 + lane % 4;
  return {register_in_column * per_register + value % per_register, lane / 4};
}

// The sums, 16 x 8.
constexpr Place PlaceInSums(int lane, int value) {
  return {value / 2 * 8 + lane / 4, lane % 4 * 2 + value % 2};
}

// What ldmatrix reads, as 32 x 8 elements of 16 bits. Row r is at the address that lane r gave.
constexpr Place PlaceInLoadedRows(int lane, int value, bool transposes) {
  const int first_row = value / 2 * 8;
  const int line = lane / 4;
  const int along_line = lane % 4 * 2 + value % 2;
  return transposes ? Place{first_row + along_line, line} : Place{first_row + line, along_line};
}

}  // namespace tfso::gpu::emulator
