// Finds the objects in a KITTI sweep with ONNX Runtime, and without TensorFlow or Python.
//
//   detect DETECTOR.onnx LIBRARY SWEEP.bin
//
// examples/detect.py writes such a detector, and LIBRARY is `tso.library_path("onnxruntime")`. Each
// line of the output is a class, a score and a box: x, y, z, dx, dy, dz and yaw.
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <vector>

struct Sweep {
  std::vector<float> points, reflectance;
};

Sweep ReadSweep(const char* path) {
  std::array<float, 4> row;
  if (std::filesystem::file_size(path) % sizeof(row) != 0) {
    throw std::runtime_error("A sweep must hold four float32 numbers for each point.");
  }
  std::ifstream file(path, std::ios::binary);
  Sweep sweep;
  while (file.read(reinterpret_cast<char*>(row.data()), sizeof(row))) {
    sweep.points.insert(sweep.points.end(), row.begin(), row.begin() + 3);
    sweep.reflectance.push_back(row[3]);
  }
  if (!file.eof()) throw std::runtime_error("The sweep cannot be read.");
  return sweep;
}

// A batch of one sample. The tensor does not copy the values.
Ort::Value AsBatch(std::vector<float>& values, int64_t columns) {
  const int64_t shape[] = {1, int64_t(values.size()) / columns, columns};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape, 3);
}

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("Usage: detect DETECTOR.onnx LIBRARY SWEEP.bin");
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  Ort::Env environment;
  Ort::SessionOptions options;
  options.RegisterCustomOpsLibrary(argv[2]);
  Ort::Session session(environment, argv[1], options);

  Sweep sweep = ReadSweep(argv[3]);
  const Ort::Value inputs[] = {AsBatch(sweep.points, 3), AsBatch(sweep.reflectance, 1)};
  const char* input_names[] = {"points", "features"};
  const char* output_names[] = {"classes", "scores", "boxes"};
  const auto found = session.Run({}, input_names, inputs, 2, output_names, 3);

  // The best come first, and the padding after them has the class -1.
  const int32_t* classes = found[0].GetTensorData<int32_t>();
  const size_t count = found[0].GetTensorTypeAndShapeInfo().GetElementCount();
  for (size_t i = 0; i < count && classes[i] >= 0; ++i) {
    std::printf("%d %.6f", classes[i], found[1].GetTensorData<float>()[i]);
    for (int c = 0; c < 7; ++c) std::printf(" %.6f", found[2].GetTensorData<float>()[7 * i + c]);
    std::printf("\n");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
