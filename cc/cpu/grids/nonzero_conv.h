// A convolution that skips the zeros that a ReLU leaves in its input.
//
// It adds the other products in the dense loops' order. Adding a product with zero changes no sum,
// so the bits are the same, and the choice between the two may follow the data. There are two
// exceptions, which are both dealt with: a weight that is not finite, and the sign of a zero.
#pragma once

#include "cc/cpu/grids/conv_blocks.h"

namespace tfso::cpu {

// Whether a layer is wide enough for skipping to pay. It depends on neither the rows nor the
// values.
bool MaySkipZeros(const SparseConvArgs& args);

// Turns -0 into 0. Such a layer does so on either path, since only that could tell them apart.
template <class Real>
void DropSignsOfZeros(Real* sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += Real{0};
}

// Convolves, if there are enough zeros and the weights are finite. Returns whether it did.
bool ConvolveNonzeros(Device& device, const SparseConvArgs& args, const ConvPlan& plan,
                      const ConvBlocks<float>& blocks, const float* features, const float* bias);

}  // namespace tfso::cpu
