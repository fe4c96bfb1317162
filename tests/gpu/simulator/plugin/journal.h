// A record of what was asked of the GPUs, for tests that count copies, waits and launches.
#pragma once

#include <cstdint>
#include <string>

#include "tests/gpu/simulator/plugin/exports.h"

namespace simulator {

// Makes TensorFlow say which op, or which edge of a graph, each of its threads is working on.
void StartNamingOps();
// TensorFlow does not say that for most eager ops, so each gives its type when it starts.
void NoteOpType(const std::string& type);
SIMULATOR_EXPORT const std::string& CurrentOpType();
SIMULATOR_EXPORT std::string CurrentOp();

// Does nothing unless a test is recording. tests/gpu/simulator/journal.py lists the kinds.
SIMULATOR_EXPORT void Record(const char* kind, int64_t bytes = 0);

}  // namespace simulator
