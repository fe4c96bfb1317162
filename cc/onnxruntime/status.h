// Our code throws, and ONNX Runtime's returns a status. These go between the two.
#pragma once

#include "cc/onnxruntime/api.h"
#include "cc/ops/host.h"

namespace tfso::ort {

// Whether a call succeeded. Null stands for success, and any other status must be released.
inline bool IsOk(const Api& api, OrtStatus* status) {
  if (status) api.ReleaseStatus(status);
  return !status;
}

inline void ThrowIfError(const Api& api, OrtStatus* status) {
  if (!status) return;
  const std::string message = api.GetErrorMessage(status);
  api.ReleaseStatus(status);
  throw std::runtime_error(message);
}

// Runs `body`, and turns what it throws into a status. No exception may cross a C interface.
template <class Body>
OrtStatus* StatusOf(const Api& api, Body&& body) {
  try {
    body();
    return nullptr;
  } catch (const InvalidArgument& error) {
    return api.CreateStatus(kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    return api.CreateStatus(kFail, "Out of memory.");
  } catch (const std::exception& error) {
    return api.CreateStatus(kFail, error.what());
  }
}

}  // namespace tfso::ort
