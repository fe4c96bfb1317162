// Presents the fake memory and streams to TensorFlow, as a PluggableDevice of type "GPU".
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/gpu/fake_gpu/plugin/journal.h"
#include "tests/gpu/fake_gpu/plugin/memory.h"
#include "tests/gpu/fake_gpu/plugin/stream.h"

#pragma GCC visibility push(default)
#include "tensorflow/c/experimental/stream_executor/stream_executor.h"
#pragma GCC visibility pop

namespace fake_gpu {
namespace {

using Device = const SP_Device*;
using Memory = SP_DeviceMemoryBase;

// TensorFlow makes all of a GPU's streams when it starts, and the one for kernels first.
std::vector<Stream*> streams_of_gpu[kGpus];

Stream& StreamOf(SP_Stream handle) { return *reinterpret_cast<Stream*>(handle); }
Stream::Mark& MarkOf(SP_Event handle) { return *reinterpret_cast<Stream::Mark*>(handle); }

void ProvideMemory(SP_StreamExecutor& executor) {
  executor.allocate = [](Device device, uint64_t bytes, int64_t, Memory* memory) {
    memory->struct_size = SP_DEVICE_MEMORY_BASE_STRUCT_SIZE;
    memory->opaque = Reserve(device->ordinal, bytes);
    memory->size = memory->opaque ? bytes : 0;
  };
  executor.deallocate = [](Device, Memory*) {};
  executor.host_memory_allocate = [](Device, uint64_t bytes) {
    void* data = nullptr;
    return posix_memalign(&data, 256, bytes) == 0 ? data : nullptr;
  };
  executor.host_memory_deallocate = [](Device, void* data) { std::free(data); };
  executor.get_allocator_stats = [](Device, SP_AllocatorStats*) -> TF_Bool { return false; };
  executor.device_memory_usage = [](Device, int64_t* free, int64_t* total) -> TF_Bool {
    *free = kArenaBytes;
    *total = kArenaBytes;
    return true;
  };
}

void ProvideStreams(SP_StreamExecutor& executor) {
  executor.create_stream = [](Device device, SP_Stream* handle, TF_Status*) {
    Stream* stream = new Stream(device->ordinal);
    streams_of_gpu[device->ordinal].push_back(stream);
    *handle = reinterpret_cast<SP_Stream>(stream);
  };
  executor.destroy_stream = [](Device, SP_Stream) {};  // Marks may still point to it.
  executor.create_stream_dependency = [](Device, SP_Stream later, SP_Stream earlier, TF_Status*) {
    StreamOf(later).Follow(StreamOf(earlier).End());
  };
  executor.get_stream_status = [](Device, SP_Stream, TF_Status*) {};
  executor.block_host_until_done = [](Device, SP_Stream stream, TF_Status*) {
    Record("stock_wait");
    StreamOf(stream).End().Wait();
  };
  executor.synchronize_all_activity = [](Device device, TF_Status*) {
    for (Stream* stream : streams_of_gpu[device->ordinal]) stream->End().Wait();
  };
  executor.host_callback = [](Device, SP_Stream stream, SE_StatusCallbackFn callback,
                              void* argument) -> TF_Bool {
    // Its owner may never wait for the stream, so it cannot be left in the queue.
    StreamOf(stream).End().Wait();
    TF_Status* status = TF_NewStatus();
    callback(argument, status);
    TF_DeleteStatus(status);
    return true;
  };
}

void ProvideEvents(SP_StreamExecutor& executor) {
  executor.create_event = [](Device, SP_Event* handle, TF_Status*) {
    *handle = reinterpret_cast<SP_Event>(new Stream::Mark);
  };
  executor.destroy_event = [](Device, SP_Event event) { delete &MarkOf(event); };
  executor.record_event = [](Device, SP_Stream stream, SP_Event event, TF_Status*) {
    MarkOf(event) = StreamOf(stream).End();
  };
  // TensorFlow waits for a copy by polling an event, so a poll counts as waiting.
  executor.get_event_status = [](Device, SP_Event event) {
    MarkOf(event).Wait();
    return SE_EVENT_COMPLETE;
  };
  executor.block_host_for_event = [](Device, SP_Event event, TF_Status*) { MarkOf(event).Wait(); };
  executor.wait_for_event = [](Device, SP_Stream stream, SP_Event event, TF_Status*) {
    StreamOf(stream).Follow(MarkOf(event));
  };
  // TensorFlow requires timers, and does not use them.
  executor.create_timer = [](Device, SP_Timer*, TF_Status*) {};
  executor.destroy_timer = [](Device, SP_Timer) {};
  executor.start_timer = [](Device, SP_Stream, SP_Timer, TF_Status*) {};
  executor.stop_timer = executor.start_timer;
}

void QueueCopy(SP_Stream stream, void* to, const void* from, uint64_t bytes) {
  StreamOf(stream).Queue([=] { std::memcpy(to, from, bytes); });
}

void CopyNow(void* to, const void* from, uint64_t bytes) {
  const OpenMemory open;
  std::memcpy(to, from, bytes);
}

void ProvideCopies(SP_StreamExecutor& executor) {
  executor.memcpy_dtoh = [](Device device, SP_Stream stream, void* to, const Memory* from,
                            uint64_t bytes, TF_Status*) {
    RequireOwner(from->opaque, device->ordinal, "the source of TensorFlow's download");
    RequireOwner(to, kHost, "the target of TensorFlow's download");
    Record("stock_download", bytes);
    QueueCopy(stream, to, from->opaque, bytes);
  };
  executor.memcpy_htod = [](Device device, SP_Stream stream, Memory* to, const void* from,
                            uint64_t bytes, TF_Status*) {
    RequireOwner(from, kHost, "the source of TensorFlow's upload");
    RequireOwner(to->opaque, device->ordinal, "the target of TensorFlow's upload");
    Record("stock_upload", bytes);
    // The target may be memory that queued kernels still use. TensorFlow's CUDA device always lets
    // them finish first, but for a constant its PluggableDevice does not.
    StreamOf(stream).Follow(streams_of_gpu[device->ordinal].front()->End());
    QueueCopy(stream, to->opaque, from, bytes);
  };
  executor.memcpy_dtod = [](Device device, SP_Stream stream, Memory* to, const Memory* from,
                            uint64_t bytes, TF_Status*) {
    RequireOwner(from->opaque, device->ordinal, "the source of TensorFlow's copy between GPUs");
    Record("stock_copy", bytes);
    QueueCopy(stream, to->opaque, from->opaque, bytes);
  };
  executor.sync_memcpy_dtoh = [](Device, void* to, const Memory* from, uint64_t bytes, TF_Status*) {
    Record("stock_download", bytes);
    CopyNow(to, from->opaque, bytes);
  };
  executor.sync_memcpy_htod = [](Device, Memory* to, const void* from, uint64_t bytes, TF_Status*) {
    Record("stock_upload", bytes);
    CopyNow(to->opaque, from, bytes);
  };
  executor.sync_memcpy_dtod = [](Device, Memory* to, const Memory* from, uint64_t bytes,
                                 TF_Status*) { CopyNow(to->opaque, from->opaque, bytes); };
}

template <class Word>
void QueueFill(Device, SP_Stream stream, Memory* memory, Word word, uint64_t bytes, TF_Status*) {
  Word* words = static_cast<Word*>(memory->opaque);
  StreamOf(stream).Queue([=] { std::fill_n(words, bytes / sizeof(Word), word); });
}

void ProvideFills(SP_StreamExecutor& executor) {
  executor.memset = QueueFill<uint8_t>;
  executor.memset32 = QueueFill<uint32_t>;
  executor.mem_zero = [](Device device, SP_Stream stream, Memory* memory, uint64_t bytes,
                         TF_Status* status) {
    QueueFill<uint8_t>(device, stream, memory, 0, bytes, status);
  };
}

void ProvideDevices(SP_PlatformFns& functions) {
  using Platform = const SP_Platform*;
  functions.struct_size = SP_PLATFORM_FNS_STRUCT_SIZE;
  functions.get_device_count = [](Platform, int* count, TF_Status*) { *count = kGpus; };
  functions.create_device = [](Platform, SE_CreateDeviceParams* params, TF_Status*) {
    params->device->struct_size = SP_DEVICE_STRUCT_SIZE;
    params->device->ordinal = params->ordinal;
    params->device->hardware_name = "Fake GPU";
  };
  functions.create_device_fns = [](Platform, SE_CreateDeviceFnsParams* params, TF_Status*) {
    params->device_fns->struct_size = SP_DEVICE_FNS_STRUCT_SIZE;
  };
  functions.create_stream_executor = [](Platform, SE_CreateStreamExecutorParams* params,
                                        TF_Status*) {
    SP_StreamExecutor& executor = *params->stream_executor;
    executor.struct_size = SP_STREAMEXECUTOR_STRUCT_SIZE;
    ProvideMemory(executor);
    ProvideStreams(executor);
    ProvideEvents(executor);
    ProvideCopies(executor);
    ProvideFills(executor);
  };
  functions.create_timer_fns = [](Platform, SP_TimerFns* timer, TF_Status*) {
    timer->struct_size = SP_TIMER_FNS_STRUCT_SIZE;
    timer->nanoseconds = [](SP_Timer) -> uint64_t { return 0; };
  };
  functions.destroy_device = [](Platform, SP_Device*) {};
  functions.destroy_device_fns = [](Platform, SP_DeviceFns*) {};
  functions.destroy_stream_executor = [](Platform, SP_StreamExecutor*) {};
  functions.destroy_timer_fns = [](Platform, SP_TimerFns*) {};
}

}  // namespace
}  // namespace fake_gpu

// TensorFlow calls this in the library that TF_PLUGGABLE_DEVICE_LIBRARY_PATH names.
extern "C" void SE_InitPlugin(SE_PlatformRegistrationParams* params, TF_Status*) {
  fake_gpu::StartMemory();
  fake_gpu::StartNamingOps();
  params->major_version = SE_MAJOR;
  params->minor_version = SE_MINOR;
  params->patch_version = SE_PATCH;
  params->destroy_platform = [](SP_Platform*) {};
  params->destroy_platform_fns = [](SP_PlatformFns*) {};

  SP_Platform& platform = *params->platform;
  platform.struct_size = SP_PLATFORM_STRUCT_SIZE;
  platform.name = "FAKE";
  platform.type = "GPU";
  // As on a real GPU, memory is then reused as soon as an op is queued, and not when it has run.
  platform.use_bfc_allocator = true;
  platform.force_memory_growth = true;
  fake_gpu::ProvideDevices(*params->platform_fns);
}
