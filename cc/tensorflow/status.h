// Our code throws, and TensorFlow's returns a Status. These go between the two.
#pragma once

#include "absl/status/status.h"
#include "cc/ops/host.h"

namespace tfso::ops {

inline void ThrowIfError(absl::Status status) {
  if (!status.ok()) throw status;
}

// Runs `body`, and turns what it throws into a Status. No exception may reach TensorFlow.
template <class Body>
absl::Status StatusOf(Body&& body) {
  try {
    body();
    return absl::OkStatus();
  } catch (const absl::Status& status) {
    return status;
  } catch (const InvalidArgument& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (const OutOfMemory& error) {
    return absl::ResourceExhaustedError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("Out of memory.");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace tfso::ops
