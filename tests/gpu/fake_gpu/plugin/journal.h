// A record of what was asked of the GPUs, for tests that count copies, waits and launches.
#pragma once

#include <cstdint>
#include <string>

#include "tests/gpu/fake_gpu/plugin/exports.h"

namespace fake_gpu {

// Makes TensorFlow say which op, or which edge of a graph, each of its threads is working on.
void StartNamingOps();
// TensorFlow does not say that for most eager ops, so each gives its type when it starts.
void NoteOpType(const std::string& type);
FAKE_GPU_EXPORT const std::string& CurrentOpType();
FAKE_GPU_EXPORT std::string CurrentOp();

// Does nothing unless a test is recording. tests/gpu/fake_gpu/journal.py lists the kinds.
FAKE_GPU_EXPORT void Record(const char* kind, int64_t bytes = 0);

}  // namespace fake_gpu
