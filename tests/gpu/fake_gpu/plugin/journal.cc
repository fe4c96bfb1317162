#include "tests/gpu/fake_gpu/plugin/journal.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "xla/tsl/profiler/backends/cpu/annotation_stack.h"

namespace fake_gpu {
namespace {

using tsl::profiler::AnnotationStack;

std::atomic<bool> is_recording{false};
std::mutex journal_mutex;
std::string journal;
thread_local std::string op_type;

}  // namespace

void StartNamingOps() { AnnotationStack::Enable(true); }

void NoteOpType(const std::string& type) { op_type = type; }

const std::string& CurrentOpType() { return op_type; }

std::string CurrentOp() {
  const std::string& in_graph = AnnotationStack::Get();
  return in_graph.empty() ? op_type : in_graph;
}

void Record(const char* kind, int64_t bytes) {
  if (!is_recording) return;
  const std::lock_guard lock(journal_mutex);
  journal += std::string(kind) + "\t" + std::to_string(bytes) + "\t" + CurrentOp() + "\n";
}

extern "C" FAKE_GPU_EXPORT void FakeGpuStartRecording() { is_recording = true; }

// Returns a line for each event: its kind, bytes and op, between tabs. Valid until the next call.
extern "C" FAKE_GPU_EXPORT const char* FakeGpuStopRecording() {
  static std::string taken;
  is_recording = false;
  const std::lock_guard lock(journal_mutex);
  taken = std::exchange(journal, {});
  return taken.c_str();
}

}  // namespace fake_gpu
