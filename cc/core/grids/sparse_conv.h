// output[o] = bias + sum over taps t of features[table[t][o]] @ kernel[t]
//
// With the table that table.h shows, one channel of features 1, 2, 3 and the kernel 100, 10, 1,
// the output is 10 + 2, 100 + 20 and 30.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/grids/batch_norm.h"
#include "cc/core/grids/table.h"
#include "cc/core/kernel.h"

namespace tfso {

struct KernelLayout {
  int64_t taps, groups, group_inputs, group_outputs;
  bool transposed;  // Stored as [taps, group_outputs, inputs], not [taps, group_inputs, outputs].
  bool mirrored;    // The table's taps run in the opposite order to the kernel's.

  TFSO_SHARED int64_t inputs() const { return groups * group_inputs; }
  TFSO_SHARED int64_t outputs() const { return groups * group_outputs; }
  TFSO_SHARED int64_t tap_size() const { return groups * group_inputs * group_outputs; }
  TFSO_SHARED bool depthwise() const { return group_inputs == 1 && group_outputs == 1; }

  TFSO_SHARED int64_t input_step() const { return transposed ? 1 : outputs(); }
  TFSO_SHARED int64_t output_step() const { return transposed ? inputs() : 1; }
  // Where the matrix of one table tap and group starts.
  TFSO_SHARED int64_t Start(int64_t tap, int64_t group) const {
    return (mirrored ? taps - 1 - tap : tap) * tap_size() +
           group * (transposed ? group_inputs : group_outputs);
  }

  // The same weights, read as the map from output gradients to input gradients.
  KernelLayout Adjoint() const {
    return {taps, groups, group_outputs, group_inputs, !transposed, mirrored};
  }
};

struct SparseConvArgs {
  DType dtype;
  Table table;
  const uint32_t* order;  // The table's, or null. Not yet checked.
  KernelLayout layout;
  const void* features;  // [table.inputs, layout.inputs()]
  const void* kernel;
  const void* bias;                     // [layout.outputs()], or null.
  void* output;                         // [table.outputs, layout.outputs()]
  const Normalization* then = nullptr;  // An inference batch norm to apply. Its `x` is the output.
  // Shaped like the output, or null. It needs `then`, and is added before that one's activation.
  const void* residual = nullptr;
  // If false, a CPU rounds every product, and so gives the same bits with any instruction set.
  bool fused_multiply_add = true;
};

// With the reversed table and the adjoint layout, this is also the gradient to the features.
TFSO_KERNEL(void SparseConv(Device& device, const SparseConvArgs& args));

struct KernelGradArgs {
  DType dtype;
  Table table;
  const uint32_t* order;  // As in SparseConvArgs.
  KernelLayout layout;
  const void* features;
  const void* grad;  // Shaped like the convolution's output.
  void* kernel_grad;
};

// kernel_grad[t] = sum over output rows o of outer(features[table[t][o]], grad[o])
TFSO_KERNEL(void KernelGrad(Device& device, const KernelGradArgs& args));

}  // namespace tfso
