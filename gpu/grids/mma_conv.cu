// The convolution on tensor cores, for operands that are already in their type.
#include "gpu/grids/conv_kernels.cuh"
#include "gpu/grids/mma_conv_launch.cuh"

namespace tfso::gpu {
namespace {

template <class T>
struct GivenOperands {
  using Factor = T;
  using Output = T;

  const T *features, *kernel;
  KernelLayout layout;

  const void* ReadyFeatures() const { return features; }
  const float* OutputScale() const { return nullptr; }
  __device__ T Feature(int64_t index, int64_t /*channel*/) const { return features[index]; }
  __device__ T Weight(int64_t tap, int64_t group, int64_t input, int64_t output) const {
    return kernel[layout.Start(tap, group) + input * layout.input_step() +
                  output * layout.output_step()];
  }
};

}  // namespace

void MmaConv(Device& device, const SparseConvArgs& args, TiledTable tiled) {
  WithMmaType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const GivenOperands<T> operands{static_cast<const T*>(args.features),
                                    static_cast<const T*>(args.kernel), args.layout};
    LaunchMmaConv(device, args, tiled, operands);
  });
}

}  // namespace tfso::gpu
