// The part of ONNX Runtime's C API that this library uses, in version 18.
//
// Its wheels have no headers, and `pip install` must need no other download, so the API is declared
// here. Later versions only append to it. tests/onnx/api_matches.cc holds this to the real header.
#pragma once

#include <cstddef>
#include <cstdint>

struct OrtCustomOpDomain;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtValue;

namespace tfso::ort {

constexpr uint32_t kApiVersion = 18;

// Values of the API's enums.
constexpr int kFail = 1, kInvalidArgument = 2;
constexpr int kAnyType = 0, kVariadic = 2, kDefaultMemory = 0;

// The API is a table of pointers to functions.
using AnyFunction = void (*)();

struct ApiBase {
  const AnyFunction* (*GetApi)(uint32_t version);
  const char* (*GetVersionString)();
};

// A function's name, its place in the table, its result and its parameters.
// clang-format off
#define TFSO_ORT_FUNCTIONS(F) \
  F(CreateStatus, 0, OrtStatus*, int, const char*) \
  F(GetErrorMessage, 2, const char*, const OrtStatus*) \
  F(CreateCustomOpDomain, 26, OrtStatus*, const char*, OrtCustomOpDomain**) \
  F(CustomOpDomain_Add, 27, OrtStatus*, OrtCustomOpDomain*, const CustomOp*) \
  F(AddCustomOpDomain, 28, OrtStatus*, OrtSessionOptions*, OrtCustomOpDomain*) \
  F(IsTensor, 50, OrtStatus*, const OrtValue*, int*) \
  F(GetTensorMutableData, 51, OrtStatus*, OrtValue*, void**) \
  F(GetTensorElementType, 60, OrtStatus*, const OrtTensorTypeAndShapeInfo*, int*) \
  F(GetDimensionsCount, 61, OrtStatus*, const OrtTensorTypeAndShapeInfo*, size_t*) \
  F(GetDimensions, 62, OrtStatus*, const OrtTensorTypeAndShapeInfo*, int64_t*, size_t) \
  F(GetTensorTypeAndShape, 65, OrtStatus*, const OrtValue*, OrtTensorTypeAndShapeInfo**) \
  F(KernelInfoGetAttribute_float, 85, OrtStatus*, const OrtKernelInfo*, const char*, float*) \
  F(KernelInfoGetAttribute_int64, 86, OrtStatus*, const OrtKernelInfo*, const char*, int64_t*) \
  F(KernelInfoGetAttribute_string, 87, OrtStatus*, const OrtKernelInfo*, const char*, char*, \
    size_t*) \
  F(KernelContext_GetInputCount, 88, OrtStatus*, const OrtKernelContext*, size_t*) \
  F(KernelContext_GetOutputCount, 89, OrtStatus*, const OrtKernelContext*, size_t*) \
  F(KernelContext_GetInput, 90, OrtStatus*, const OrtKernelContext*, size_t, const OrtValue**) \
  F(KernelContext_GetOutput, 91, OrtStatus*, OrtKernelContext*, size_t, const int64_t*, size_t, \
    OrtValue**) \
  F(ReleaseStatus, 93, void, OrtStatus*) \
  F(ReleaseTensorTypeAndShapeInfo, 99, void, OrtTensorTypeAndShapeInfo*) \
  F(KernelInfoGetAttributeArray_int64, 163, OrtStatus*, const OrtKernelInfo*, const char*, \
    int64_t*, size_t*) \
  F(KernelContext_ParallelFor, 274, OrtStatus*, const OrtKernelContext*, void (*)(void*, size_t), \
    size_t, size_t, void*)
// clang-format on

struct CustomOp {
  uint32_t version;
  AnyFunction CreateKernel;  // This and KernelCompute give way to their second versions.
  const char* (*GetName)(const CustomOp*);
  const char* (*GetExecutionProviderType)(const CustomOp*);
  int (*GetInputType)(const CustomOp*, size_t);
  size_t (*GetInputTypeCount)(const CustomOp*);
  int (*GetOutputType)(const CustomOp*, size_t);
  size_t (*GetOutputTypeCount)(const CustomOp*);
  AnyFunction KernelCompute;
  void (*KernelDestroy)(void* kernel);
  int (*GetInputCharacteristic)(const CustomOp*, size_t);
  int (*GetOutputCharacteristic)(const CustomOp*, size_t);
  int (*GetInputMemoryType)(const CustomOp*, size_t);
  int (*GetVariadicInputMinArity)(const CustomOp*);
  int (*GetVariadicInputHomogeneity)(const CustomOp*);
  int (*GetVariadicOutputMinArity)(const CustomOp*);
  int (*GetVariadicOutputHomogeneity)(const CustomOp*);
  OrtStatus* (*CreateKernelV2)(const CustomOp*, const AnyFunction*, const OrtKernelInfo*, void**);
  OrtStatus* (*KernelComputeV2)(void* kernel, OrtKernelContext*);
  AnyFunction InferOutputShapeFn;
  int (*GetStartVersion)(const CustomOp*);
  int (*GetEndVersion)(const CustomOp*);
  AnyFunction GetMayInplace;
  AnyFunction ReleaseMayInplace;
  size_t (*GetAliasMap)(int** inputs, int** outputs);
  void (*ReleaseAliasMap)(int* inputs, int* outputs);
};

// The functions of one runtime, as methods. A process may hold several runtimes.
class Api {
 public:
  explicit Api(const AnyFunction* table) : table_(table) {}

#define TFSO_ORT_METHOD(name, place, Result, ...)                                  \
  template <class... Arguments>                                                    \
  Result name(Arguments... arguments) const {                                      \
    return reinterpret_cast<Result (*)(__VA_ARGS__)>(table_[place])(arguments...); \
  }
  TFSO_ORT_FUNCTIONS(TFSO_ORT_METHOD)
#undef TFSO_ORT_METHOD

 private:
  const AnyFunction* table_;
};

// NumPy's name for each of ONNX's types of element, in the order of their numbers, and its bytes.
// Strings are objects of the runtime's own, so no op takes them.
struct ElementType {
  const char* name;
  int bytes;
};
constexpr ElementType kElementTypes[] = {
    {"undefined", 0},   {"float32", 4}, {"uint8", 1},  {"int8", 1},   {"uint16", 2},
    {"int16", 2},       {"int32", 4},   {"int64", 8},  {"string", 0}, {"bool", 1},
    {"float16", 2},     {"float64", 8}, {"uint32", 4}, {"uint64", 8}, {"complex64", 8},
    {"complex128", 16}, {"bfloat16", 2}};

}  // namespace tfso::ort
