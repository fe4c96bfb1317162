// The device and the op library are two shared libraries. The device's functions that the library
// calls, and those of both that Python calls, carry this mark.
#pragma once

#define FAKE_GPU_EXPORT __attribute__((visibility("default")))
