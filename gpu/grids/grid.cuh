// Checking sites on the device. Kernels record what they find, and the host reads it all at once.
#pragma once

#include <array>

#include "cc/core/grids/grid.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

// A report starts out filled with this byte, which makes every field kNoFault. That is above every
// row, so a thread records a fault by lowering a field to its row.
constexpr int kNoFaultByte = 0x7f;
constexpr int64_t kNoFault = 0x7f7f7f7f7f7f7f7f;

template <class Report>
Report* NewReport(Device& device) {
  Report* report = device.Scratch<Report>(1);
  device.Fill(report, kNoFaultByte, sizeof(Report));
  return report;
}

template <class T>
T Fetch(Device& device, const T* value) {
  T copy;
  device.Download(&copy, value, sizeof(T));
  return copy;
}

// For an error message.
template <class T>
std::array<T, 1 + kMaxDims> FetchRow(Device& device, const T* rows, int64_t row, int columns) {
  std::array<T, 1 + kMaxDims> copy{};
  device.Download(copy.data(), rows + row * columns, columns * sizeof(T));
  return copy;
}

// Lowers `*bad_row` to the first row that breaks a rule.
void FindBadRow(Device& device, const Sites& sites, int64_t* bad_row);
void RefuseIfBad(Device& device, const char* name, const Sites& sites, int64_t bad_row);

}  // namespace tfso::gpu
