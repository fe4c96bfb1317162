// Runs the emulator on the simulated GPU's memory and streams.
#include <utility>

#include "gpu/emulator/stream.h"
#include "tests/gpu/simulator/library/kernel_watch.h"
#include "tests/gpu/simulator/plugin/journal.h"
#include "tests/gpu/simulator/plugin/memory.h"
#include "tests/gpu/simulator/plugin/stream.h"

namespace tfso::gpu::emulator {
namespace {

simulator::Stream& Simulated(void* stream) { return *static_cast<simulator::Stream*>(stream); }

// The op that queued the work that is running. By then, TensorFlow has moved on to another.
std::string running_op;

// A planted fault: the kernels of ops whose type starts with this do nothing.
std::string broken_op;

}  // namespace

void Queue(void* stream, const char* kind, int64_t bytes, std::function<void()> work) {
  simulator::Record(kind, bytes);
  const std::string op = simulator::CurrentOp();
  if (!broken_op.empty() && simulator::CurrentOpType().find(broken_op) == 0) return;
  Simulated(stream).Queue([op, work = std::move(work)] {
    running_op = op;
    work();
  });
}

void Wait(void* stream) {
  simulator::Record("wait");
  Simulated(stream).End().Wait();
}

void RequireOnDevice(void* stream, const void* address, const char* what) {
  simulator::RequireOwner(address, Simulated(stream).gpu(), what);
}

void RequireOnHost(const void* address, const char* what) {
  simulator::RequireOwner(address, simulator::kHost, what);
}

void KernelStarts(void* stream) { simulator::WatchKernel(Simulated(stream).gpu(), running_op); }
void KernelEnds() { simulator::StopWatchingKernel(); }
void RequireGlobal(const void* address) { simulator::RequireInKernelArena(address); }

extern "C" SIMULATOR_EXPORT void SimulatorBreakOp(const char* name) { broken_op = name; }

}  // namespace tfso::gpu::emulator
