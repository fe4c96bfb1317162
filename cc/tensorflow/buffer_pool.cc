// For tso.limit_buffer_pool and tso.clear_buffer_pool, and for programs that load only the library.
#include "cc/cpu/buffer_pool.h"

extern "C" __attribute__((visibility("default"))) size_t TfSparseOpsLimitBufferPool(size_t bytes) {
  return tfso::cpu::LimitIdleBuffers(bytes);
}

extern "C" __attribute__((visibility("default"))) size_t TfSparseOpsClearBufferPool() {
  return tfso::cpu::FreeIdleBuffers();
}
