// A program that only links the ops, and loads nothing, has their kernels.
#include <stdio.h>

#include "tensorflow/c/c_api.h"

int main(void) {
  const char* ops[] = {"SparseOps>BboxOverlaps", "SparseOps>Concat", "SparseOps>SparseConv",
                       "SparseOps>Unpack"};
  int missing = 0;
  for (int i = 0; i < 4; ++i) {
    const TF_Buffer* kernels = TF_GetRegisteredKernelsForOp(ops[i], TF_NewStatus());
    if (kernels && kernels->length > 0) continue;
    fprintf(stderr, "%s has no kernel.\n", ops[i]);
    ++missing;
  }
  return missing;
}
