// Runs the emulator on the fake GPU's memory and streams.
#include <utility>

#include "gpu/kernel_emulator/stream.h"
#include "tests/gpu/fake_gpu/library/kernel_watch.h"
#include "tests/gpu/fake_gpu/plugin/journal.h"
#include "tests/gpu/fake_gpu/plugin/memory.h"
#include "tests/gpu/fake_gpu/plugin/stream.h"

#include <vector>

namespace tfso::gpu::emulator {
namespace {

fake_gpu::Stream& FakeStream(void* stream) { return *static_cast<fake_gpu::Stream*>(stream); }

// The op that queued the work that is running. By then, TensorFlow has moved on to another.
std::string running_op;

// A planted fault: the kernels of ops whose type starts with one of these do nothing.
std::vector<std::string> broken_ops;

}  // namespace

void Queue(void* stream, const char* kind, int64_t bytes, std::function<void()> work) {
  fake_gpu::Record(kind, bytes);
  const std::string op = fake_gpu::CurrentOp();
  for (const std::string& broken : broken_ops) {
    if (fake_gpu::CurrentOpType().find(broken) == 0) return;
  }
  FakeStream(stream).Queue([op, work = std::move(work)] {
    running_op = op;
    work();
  });
}

void Wait(void* stream) {
  fake_gpu::Record("wait");
  FakeStream(stream).End().Wait();
}

void RequireOnDevice(void* stream, const void* address, const char* what) {
  fake_gpu::RequireOwner(address, FakeStream(stream).gpu(), what);
}

void RequireOnHost(const void* address, const char* what) {
  fake_gpu::RequireOwner(address, fake_gpu::kHost, what);
}

void KernelStarts(void* stream) { fake_gpu::WatchKernel(FakeStream(stream).gpu(), running_op); }
void KernelEnds() { fake_gpu::StopWatchingKernel(); }
void RequireGlobal(const void* address) { fake_gpu::RequireInKernelArena(address); }

extern "C" FAKE_GPU_EXPORT void FakeGpuBreakOp(const char* name) { broken_ops.push_back(name); }
extern "C" FAKE_GPU_EXPORT void FakeGpuMendOps() { broken_ops.clear(); }

}  // namespace tfso::gpu::emulator
