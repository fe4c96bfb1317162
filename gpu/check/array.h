// Device arrays for the check module, on the default stream.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cc/core/boxes/box_layout.h"
#include "cc/core/dtype.h"
#include "gpu/device.h"
#include "gpu/kernel_emulator/filler.h"

#ifdef TFSO_EMULATED
#include "gpu/kernel_emulator/cuda.h"
#else
#include <cuda_runtime_api.h>
#endif

namespace tfso::gpu {

void Check(cudaError_t result);

#ifdef TFSO_EMULATED
inline std::shared_ptr<void> Reserve(int64_t bytes) { return {std::malloc(bytes), std::free}; }
#else
inline std::shared_ptr<void> Reserve(int64_t bytes) {
  // Like TensorFlow's allocator, this pool keeps what it is given back.
  static const cudaMemPool_t pool = [] {
    cudaMemPool_t kept;
    uint64_t threshold = UINT64_MAX;
    Check(cudaDeviceGetDefaultMemPool(&kept, 0));
    Check(cudaMemPoolSetAttribute(kept, cudaMemPoolAttrReleaseThreshold, &threshold));
    return kept;
  }();
  void* data = nullptr;
  Check(cudaMallocFromPoolAsync(&data, bytes, pool, nullptr));
  return {data, [](void* used) { cudaFreeAsync(used, nullptr); }};
}
#endif

// Whether new memory holds kFiller. Timing turns it off.
inline bool poisons = true;

inline void Poison(void* data, int64_t bytes) {
  static std::vector<uint16_t> filler;
  filler.resize(std::max<size_t>(filler.size(), bytes / sizeof(kFiller) + 1), kFiller);
  Check(cudaMemcpyAsync(data, filler.data(), bytes, cudaMemcpyHostToDevice, nullptr));
}

// Null when empty, as a tensor's data is.
inline std::shared_ptr<void> NewBuffer(int64_t bytes) {
  if (bytes == 0) return nullptr;
  std::shared_ptr<void> buffer = Reserve(bytes);
  if (poisons) Poison(buffer.get(), bytes);
  return buffer;
}

struct Array {
  Sizes shape;
  std::string dtype;  // NumPy's name.
  std::shared_ptr<void> buffer;

  Array() = default;
  Array(Sizes sizes, std::string name)
      : shape(std::move(sizes)), dtype(std::move(name)), buffer(NewBuffer(bytes())) {}

  Array Like() const { return {shape, dtype}; }
  // All values but the first, in the same memory, which is then aligned only to one value.
  Array WithoutFirst(Sizes sizes) const {
    Array rest = *this;
    rest.shape = std::move(sizes);
    rest.buffer = std::shared_ptr<void>(buffer, data<char>() + bytes() / size());
    return rest;
  }
  int64_t size() const {
    int64_t count = 1;
    for (int64_t length : shape) count *= length;
    return count;
  }
  int64_t bytes() const {
    if (dtype == "bool") return size();
    // Every other name ends in its number of bits, as "float16" does.
    const int bits = std::stoi(dtype.substr(dtype.find_first_of("0123456789")));
    return size() * bits / 8;
  }
  DType type() const {
    return ChoiceNamed<DType>("dtype", dtype,
                              {{"float16", DType::kFloat16},
                               {"bfloat16", DType::kBFloat16},
                               {"float32", DType::kFloat32},
                               {"float64", DType::kFloat64}});
  }
  template <class T = void>
  T* data() const {
    return static_cast<T*>(buffer.get());
  }
};

class CheckDevice final : public Device {
 public:
  explicit CheckDevice(bool allows_tf32 = false) : Device(nullptr, allows_tf32) {}

 private:
  void* Allocate(int64_t bytes) override { return scratch_.emplace_back(NewBuffer(bytes)).get(); }

  std::vector<std::shared_ptr<void>> scratch_;
};

}  // namespace tfso::gpu
