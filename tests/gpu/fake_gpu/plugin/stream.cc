#include "tests/gpu/fake_gpu/plugin/stream.h"

#include <mutex>
#include <utility>

#include "tests/gpu/fake_gpu/plugin/memory.h"

namespace fake_gpu {
namespace {

// Recursive, because work may wait for another stream.
std::recursive_mutex streams_mutex;

}  // namespace

void Stream::Mark::Wait() const {
  if (stream) stream->RunUpTo(works_before);
}

void Stream::Queue(Work work) {
  const std::lock_guard lock(streams_mutex);
  queue_.push_back(std::move(work));
}

void Stream::Follow(Mark mark) {
  Queue([mark] { mark.Wait(); });
}

Stream::Mark Stream::End() {
  const std::lock_guard lock(streams_mutex);
  return {this, works_started_ + queue_.size()};
}

void Stream::RunNow(const Work& work) {
  const std::lock_guard lock(streams_mutex);
  const OpenMemory open;
  End().Wait();
  work();
}

void Stream::RunUpTo(uint64_t works) {
  const std::lock_guard lock(streams_mutex);
  if (works_started_ >= works) return;
  const OpenMemory open;
  while (works_started_ < works) {
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    ++works_started_;
    work();
  }
}

}  // namespace fake_gpu
