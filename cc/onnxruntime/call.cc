#include "cc/onnxruntime/call.h"

#include <sched.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "cc/cpu/buffer_pool.h"

namespace tfso::ort {

using ops::Shape;
using ops::Tensor;

RuntimeCall::RuntimeCall(const Api& api, OrtKernelContext* context,
                         const std::vector<std::string>& input_names)
    : api_(api), context_(context) {
  size_t inputs, outputs;
  ThrowIfError(api, api.KernelContext_GetInputCount(context, &inputs));
  ThrowIfError(api, api.KernelContext_GetOutputCount(context, &outputs));
  TFSO_REQUIRE(inputs == input_names.size(), "The node has ", inputs,
               " inputs, but its attribute `inputs` names ", input_names.size(), ".");
  for (size_t i = 0; i < inputs; ++i) {
    const OrtValue* value = nullptr;
    ThrowIfError(api, api.KernelContext_GetInput(context, i, &value));
    inputs_.push_back(ViewOf(value, input_names[i].c_str()));
  }
  is_read_.resize(inputs);
  is_written_.resize(outputs);
}

Tensor RuntimeCall::ViewOf(const OrtValue* value, const char* name) const {
  int is_tensor = 0;
  if (value) ThrowIfError(api_, api_.IsTensor(value, &is_tensor));
  TFSO_REQUIRE(is_tensor, "`", name, "` must be a tensor.");

  OrtTensorTypeAndShapeInfo* info;
  ThrowIfError(api_, api_.GetTensorTypeAndShape(value, &info));
  const auto release = [&](OrtTensorTypeAndShapeInfo* done) {
    api_.ReleaseTensorTypeAndShapeInfo(done);
  };
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, decltype(release)> owner(info, release);
  int type;
  size_t rank;
  ThrowIfError(api_, api_.GetTensorElementType(info, &type));
  ThrowIfError(api_, api_.GetDimensionsCount(info, &rank));
  std::vector<int64_t> sizes(rank);
  ThrowIfError(api_, api_.GetDimensions(info, sizes.data(), rank));
  TFSO_REQUIRE(size_t(type) < std::size(kElementTypes) && kElementTypes[type].bytes > 0,
               "No op takes the type of `", name, "`, which is number ", type, " in ONNX.");

  void* memory;
  ThrowIfError(api_, api_.GetTensorMutableData(const_cast<OrtValue*>(value), &memory));
  return {
      name, {kElementTypes[type].name, kElementTypes[type].bytes}, Shape(std::move(sizes)), memory};
}

std::vector<Tensor> RuntimeCall::List(const char* name) const {
  std::vector<Tensor> list;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (std::strcmp(inputs_[i].name, name) != 0) continue;
    list.push_back(inputs_[i]);
    is_read_[i] = true;
  }
  return list;
}

Tensor RuntimeCall::NewOutput(int index, const Shape& shape, const char* /*reusable*/) {
  TFSO_REQUIRE(index < OutputCount(), "The node lacks output ", index, ".");
  // The runtime rounds a size up before it allocates, which could overflow beyond this.
  if (shape.count() > int64_t{1} << 56) throw std::bad_alloc();
  OrtValue* value = nullptr;
  ThrowIfError(api_, api_.KernelContext_GetOutput(context_, index, shape.sizes().data(),
                                                  shape.sizes().size(), &value));
  is_written_[index] = true;
  return ViewOf(value, "output");
}

void RuntimeCall::PassOn(int index, const char* input, int position) {
  const Tensor from = List(input).at(position);
  char* to = static_cast<char*>(Output(index, from.type, from.shape).memory);
  if (to == from.memory) return;
  ParallelRanges(
      from.count() * from.type.bytes, cpu::StreamGrain(1), [&](int64_t begin, int64_t end) {
        std::memcpy(to + begin, static_cast<const char*>(from.memory) + begin, end - begin);
      });
}

void RuntimeCall::RequireNothingLeftOver() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    TFSO_REQUIRE(is_read_[i], "The op has no use for the input `", inputs_[i].name, "`.");
  }
  for (int index = 0; index < OutputCount(); ++index) {
    TFSO_REQUIRE(is_written_[index], "The op has no output ", index, ".");
  }
}

// The runtime does not tell the size of its pool, so this is the most that could be of use. In a
// smaller pool the first workers take all the tasks, and results do not depend on the count.
int RuntimeCall::ThreadsOfHost() const {
  static const int count = [] {
    cpu_set_t allowed;
    const bool is_known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
    return int(Max(1, is_known ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency()));
  }();
  return count;
}

void RuntimeCall::RunWorkers(int count, const std::function<void(int)>& work) {
  using Work = std::function<void(int)>;
  const auto run = [](void* erased, size_t worker) { (*static_cast<const Work*>(erased))(worker); };
  ThrowIfError(api_, api_.KernelContext_ParallelFor(context_, +run, count, /*batches=*/0,
                                                    const_cast<Work*>(&work)));
}

void* RuntimeCall::Allocate(int64_t bytes) {
  const bool is_large = size_t(bytes) >= cpu::kLeastPooledBytes;
  void* memory = nullptr;
  if (is_large) {
    memory = cpu::TakeBuffer(bytes);
  } else if (posix_memalign(&memory, 64, Max(1, bytes)) != 0) {
    memory = nullptr;
  }
  if (!memory) throw std::bad_alloc();
  return scratch_.emplace_back(memory, is_large ? cpu::ReturnBuffer : std::free).get();
}

}  // namespace tfso::ort
