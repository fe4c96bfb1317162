// Checks the CPU's convolutions against plain loops, with no TensorFlow, so that it can run under
// an emulator. It uses the instruction set that the library would, and prints that set's name and a
// hash of the results that must be the same on every processor.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <vector>

#include "cc/cpu/grids/bfloat16_conv.h"
#include "cc/cpu/grids/int8_conv.h"
#include "tests/cpu/stand_ins.h"

namespace tfso::cpu {
namespace {

class TestDevice : public Device {
  int ThreadsOfHost() const override { return 3; }
  // The first worker then does every task.
  void RunWorkers(int, const std::function<void(int)>& work) override { work(0); }
  void* Allocate(int64_t bytes) override {
    void* data = std::aligned_alloc(64, RoundUp(bytes + 1, 64));
    scratch_.emplace_back(data, std::free);
    return std::memset(data, 0xff, bytes);  // NaN, so that reading it unwritten shows.
  }
  std::vector<std::shared_ptr<void>> scratch_;
};

std::mt19937 generator;
uint64_t hash = 0;

template <class T>
std::vector<T> Random(int64_t count, int low, int high, float divisor = 1) {
  std::vector<T> values(count);
  for (T& value : values) value = T((low + int(generator() % (high - low + 1))) / divisor);
  return values;
}

struct Case {
  int64_t rows, inputs, outputs;
  int64_t taps = 3;
  std::vector<uint32_t> entries =
      Random<uint32_t>(taps * rows, 0, rows * 3 / 2);  // A third absent.

  Table table() const { return {entries.data(), taps, rows, rows}; }

  // The sum over pairs and input channels of `product(tap, input row, input, output)`.
  template <class Product>
  double Sum(int64_t index, Product&& product) const {
    double sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = entries[tap * rows + index / outputs];
      for (int64_t c = 0; row < rows && c < inputs; ++c)
        sum += product(tap, row, c, index % outputs);
    }
    return sum;
  }

  void Require(bool holds, const char* what, int64_t index) const {
    if (holds) return;
    std::printf("%s is wrong at %ld, for %ld rows from %ld to %ld channels\n", what, index, rows,
                inputs, outputs);
    std::exit(1);
  }
};

void AddToHash(const std::vector<float>& values) {
  for (const float value : values) hash = hash * 1099511628211 + BitCast<uint32_t>(value);
}

// With `extreme`, every product is the largest there is, which would show a saturating addition.
void CheckInt8(const Case& c, const Int8Loops& loops, bool extreme) {
  const int64_t groups = CeilDiv(c.inputs, kInt8Group);
  const auto features = Random<float>(c.rows * c.inputs, extreme ? 2000 : -900, 2000, 16);
  const auto kernel = Random<int8_t>(c.taps * groups * c.outputs * 4, -128, extreme ? -128 : 127);
  const auto input_scale = Random<float>(c.inputs, extreme ? 9 : 2, 9, 8);
  const auto zero_point = Random<int8_t>(c.inputs, 0, extreme ? 0 : 64);
  const auto output_scale = Random<float>(c.outputs, 1, 99, 1000);
  const auto bias = Random<float>(c.outputs, -99, 99, 7);
  std::vector<float> output(c.rows * c.outputs);
  TestDevice device;
  Int8Conv(
      device,
      {c.table(), nullptr, c.inputs, c.outputs, features.data(), kernel.data(), input_scale.data(),
       zero_point.data(), output_scale.data(), bias.data(), output.data(), nullptr, nullptr},
      loops);
  for (size_t i = 0; i < output.size(); ++i) {
    const double sum = c.Sum(i, [&](int64_t tap, int64_t row, int64_t in, int64_t out) {
      const float scaled = features[row * c.inputs + in] * input_scale[in] + zero_point[in];
      const int level = std::clamp(int(std::nearbyint(scaled)), 0, 127);
      return (level - zero_point[in]) *
             kernel[((tap * groups + in / 4) * c.outputs + out) * 4 + in % 4];
    });
    const float expected = float(sum) * output_scale[i % c.outputs] + bias[i % c.outputs];
    c.Require(output[i] == expected, "int8", i);
  }
  AddToHash(output);
}

// `convolve(device, args)` runs the kernel. Returns its output.
template <class T, class Convolve>
std::vector<T> CheckFloats(const Case& c, bool transposed, double tolerance, Convolve&& convolve) {
  const auto features = Random<T>(c.rows * c.inputs, -999, 999, 997);
  const auto kernel = Random<T>(c.taps * c.inputs * c.outputs, -999, 999, 997);
  const auto bias = Random<T>(c.outputs, -999, 999, 997);
  const KernelLayout layout{c.taps, 1, c.inputs, c.outputs, transposed, false};
  std::vector<T> output(c.rows * c.outputs);
  TestDevice device;
  convolve(device,
           SparseConvArgs{sizeof(T) == 2 ? DType::kBFloat16 : DType::kFloat32, c.table(), nullptr,
                          layout, features.data(), kernel.data(), bias.data(), output.data()});
  for (size_t i = 0; i < output.size(); ++i) {
    const double sum = c.Sum(i, [&](int64_t tap, int64_t row, int64_t in, int64_t out) {
      const int64_t at = transposed ? out * c.inputs + in : in * c.outputs + out;
      return double(float(features[row * c.inputs + in])) *
             float(kernel[tap * layout.tap_size() + at]);
    });
    const double expected = sum + float(bias[i % c.outputs]);
    const double error = std::abs(float(output[i]) - expected);
    c.Require(error <= 1e-5 + tolerance * std::abs(expected), sizeof(T) == 2 ? "bfloat16" : "float",
              i);
  }
  return output;
}

void Check(const Case& c) {
  const Int8Loops& chosen = Int8Loops::For(ChosenSet().int8);
  CheckInt8(c, chosen, true);
  for (const Int8Loops* loops : {&chosen, &kVnniStandIn}) CheckInt8(c, *loops, false);
  const auto plainly = [](Device& device, SparseConvArgs args) { SparseConv(device, args); };
  for (const bool transposed : {false, true}) {
    CheckFloats<float>(c, transposed, 1e-6, plainly);
    AddToHash(CheckFloats<float>(c, transposed, 1e-6, [](Device& device, SparseConvArgs args) {
      args.fused_multiply_add = false;
      SparseConv(device, args);
    }));
    CheckFloats<BFloat16>(c, transposed, 0x1p-8, plainly);
    if (c.inputs % 2) continue;
    CheckFloats<BFloat16>(c, transposed, 0x1p-8, [](Device& device, SparseConvArgs args) {
      ConvolveBfloat16(device, args, kBfloat16StandIn);
    });
  }
}

}  // namespace
}  // namespace tfso::cpu

int main() {
  using namespace tfso::cpu;
  // Below, at and above the sizes of every set's tiles, batches and blocks.
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 9, 24, 38}) {
    for (const int64_t outputs : {1, 4, 8, 12, 16, 17, 32, 48, 64, 80}) {
      Check({rows, 1 + int64_t(generator() % 40), outputs});
    }
  }
  Check({1100, 34, 16});
  std::printf("%s %lx\n", ChosenSet().name, hash);
}
