// Streams that are as late as a GPU's may be: queued work runs only when something waits for it.
// So code that reads a result without waiting always gets a wrong one.
//
// No stream has a thread. Work runs in the thread that waits, under one lock for all streams.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "tests/gpu/fake_gpu/plugin/exports.h"

namespace fake_gpu {

using Work = std::function<void()>;

class FAKE_GPU_EXPORT Stream {
 public:
  // A place in a stream: the end of the work that had been queued when it was taken.
  struct Mark {
    Stream* stream = nullptr;  // Null for an event that was never recorded.
    uint64_t works_before = 0;

    void Wait() const;
  };

  explicit Stream(int gpu) : gpu_(gpu) {}

  int gpu() const { return gpu_; }

  // `work` will run with the GPUs' memory open.
  void Queue(Work work);
  // Work that is queued from now on runs after all that lies before `mark`.
  void Follow(Mark mark);
  Mark End();
  // Runs all that is queued and then `work`, before anything else can be queued.
  void RunNow(const Work& work);

 private:
  void RunUpTo(uint64_t works);

  const int gpu_;
  std::deque<Work> queue_;
  uint64_t works_started_ = 0;
};

}  // namespace fake_gpu
