#include <string>

#include "cc/core/errors.h"
#include "cc/cpu/simd/isa.h"

#ifdef TFSO_CUDA
#include "cc/tensorflow/gpu_fallback.h"

constexpr char kCuda[] =
    R"("cuda": ")" TFSO_CUDA R"(", "cuda_architectures": [)" TFSO_CUDA_ARCHITECTURES "]";
#else
constexpr char kCuda[] = R"("cuda": null, "cuda_architectures": [])";
#endif

// A JSON object for tso.build_info().
extern "C" __attribute__((visibility("default"))) const char* TfSparseOpsBuildInfo() {
  static const std::string info = [] {
    std::string supported;
    for (const tfso::cpu::InstructionSet& set : tfso::cpu::SupportedSets()) {
      supported += tfso::Message(supported.empty() ? "\"" : ", \"", set.name, "\"");
    }
    std::string chosen = "null";
    try {
      chosen = tfso::Message("\"", tfso::cpu::ChosenSet().name, "\"");
    } catch (const tfso::InvalidArgument&) {
      // The list of supported sets is what the user needs to mend TFSO_CPU_ISA.
    }
    return tfso::Message(R"({"cpu_isa": )", chosen, R"(, "cpu_isas": [)", supported, "], ", kCuda,
                         "}");
  }();
  return info.c_str();
}

// Why a GPU could not run our kernels, or an empty string. Valid until this thread's next call.
extern "C" __attribute__((visibility("default"))) const char* TfSparseOpsGpuProblem() {
  thread_local std::string problem;
#ifdef TFSO_CUDA
  problem = tfso::ops::GpuProblem();
#endif
  return problem.c_str();
}
