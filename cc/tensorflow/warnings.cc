// For Python, which raises an eager call's warning itself.
#include "cc/ops/warner.h"

// The waiting message, or an empty string. It is valid until this thread's next call.
extern "C" __attribute__((visibility("default"))) const char* TfSparseOpsTakeWarning() {
  thread_local std::string taken;
  taken = tfso::ops::TakeWarning();
  return taken.c_str();
}
