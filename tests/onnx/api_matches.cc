// Compiles only if cc/onnxruntime/api.h agrees with ONNX Runtime's own header.
#include <onnxruntime_c_api.h>

#include <string_view>
#include <type_traits>

#include "cc/onnxruntime/api.h"

// Some of the real functions must have their result used, which a template argument cannot say.
#pragma GCC diagnostic ignored "-Wignored-attributes"

namespace tfso::ort {

// A type of the real API as we spell it: an enum is an int, and two structs have our names.
template <class T, class = void>
struct Spelling {
  using Type = T;
};
template <class T>
using Ours = typename Spelling<T>::Type;
template <class T>
struct Spelling<T, std::enable_if_t<std::is_enum_v<T>>> {
  static_assert(sizeof(T) == sizeof(int));
  using Type = int;
};
template <>
struct Spelling<ONNXTensorElementDataType*> {
  using Type = int*;
};
template <>
struct Spelling<const OrtCustomOp*> {
  using Type = const CustomOp*;
};
template <>
struct Spelling<const OrtApi*> {
  using Type = const AnyFunction*;
};
template <class Result, class... Parameters, bool kNoexcept>
struct Spelling<Result (*)(Parameters...) noexcept(kNoexcept)> {
  using Type = Ours<Result> (*)(Ours<Parameters>...);
};

#define CHECK_FUNCTION(name, place, Result, ...)                        \
  static_assert(offsetof(OrtApi, name) == place * sizeof(AnyFunction)); \
  static_assert(std::is_same_v<Ours<decltype(OrtApi::name)>, Result (*)(__VA_ARGS__)>);
TFSO_ORT_FUNCTIONS(CHECK_FUNCTION)

// A field that we leave null need only be in its place.
#define CHECK_FIELD(Own, Real, name)                                \
  static_assert(offsetof(Own, name) == offsetof(Real, name));       \
  static_assert(std::is_same_v<decltype(Own::name), AnyFunction> || \
                std::is_same_v<decltype(Own::name), Ours<decltype(Real::name)>>)
CHECK_FIELD(ApiBase, OrtApiBase, GetApi);
CHECK_FIELD(ApiBase, OrtApiBase, GetVersionString);
CHECK_FIELD(CustomOp, OrtCustomOp, version);
CHECK_FIELD(CustomOp, OrtCustomOp, CreateKernel);
CHECK_FIELD(CustomOp, OrtCustomOp, GetName);
CHECK_FIELD(CustomOp, OrtCustomOp, GetExecutionProviderType);
CHECK_FIELD(CustomOp, OrtCustomOp, GetInputType);
CHECK_FIELD(CustomOp, OrtCustomOp, GetInputTypeCount);
CHECK_FIELD(CustomOp, OrtCustomOp, GetOutputType);
CHECK_FIELD(CustomOp, OrtCustomOp, GetOutputTypeCount);
CHECK_FIELD(CustomOp, OrtCustomOp, KernelCompute);
CHECK_FIELD(CustomOp, OrtCustomOp, KernelDestroy);
CHECK_FIELD(CustomOp, OrtCustomOp, GetInputCharacteristic);
CHECK_FIELD(CustomOp, OrtCustomOp, GetOutputCharacteristic);
CHECK_FIELD(CustomOp, OrtCustomOp, GetInputMemoryType);
CHECK_FIELD(CustomOp, OrtCustomOp, GetVariadicInputMinArity);
CHECK_FIELD(CustomOp, OrtCustomOp, GetVariadicInputHomogeneity);
CHECK_FIELD(CustomOp, OrtCustomOp, GetVariadicOutputMinArity);
CHECK_FIELD(CustomOp, OrtCustomOp, GetVariadicOutputHomogeneity);
CHECK_FIELD(CustomOp, OrtCustomOp, CreateKernelV2);
CHECK_FIELD(CustomOp, OrtCustomOp, KernelComputeV2);
CHECK_FIELD(CustomOp, OrtCustomOp, InferOutputShapeFn);
CHECK_FIELD(CustomOp, OrtCustomOp, GetStartVersion);
CHECK_FIELD(CustomOp, OrtCustomOp, GetEndVersion);
CHECK_FIELD(CustomOp, OrtCustomOp, GetMayInplace);
CHECK_FIELD(CustomOp, OrtCustomOp, ReleaseMayInplace);
CHECK_FIELD(CustomOp, OrtCustomOp, GetAliasMap);
CHECK_FIELD(CustomOp, OrtCustomOp, ReleaseAliasMap);

static_assert(kApiVersion <= ORT_API_VERSION);
static_assert(kFail == ORT_FAIL && kInvalidArgument == ORT_INVALID_ARGUMENT);
static_assert(kAnyType == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED);
static_assert(kVariadic == INPUT_OUTPUT_VARIADIC && kDefaultMemory == OrtMemTypeDefault);

#define CHECK_TYPE(theirs, ours)                                              \
  static_assert(kElementTypes[ONNX_TENSOR_ELEMENT_DATA_TYPE_##theirs].name == \
                std::string_view(ours))
CHECK_TYPE(FLOAT, "float32");
CHECK_TYPE(DOUBLE, "float64");
CHECK_TYPE(FLOAT16, "float16");
CHECK_TYPE(BFLOAT16, "bfloat16");
CHECK_TYPE(BOOL, "bool");
CHECK_TYPE(STRING, "string");
CHECK_TYPE(INT8, "int8");
CHECK_TYPE(INT16, "int16");
CHECK_TYPE(INT32, "int32");
CHECK_TYPE(INT64, "int64");
CHECK_TYPE(UINT8, "uint8");
CHECK_TYPE(UINT16, "uint16");
CHECK_TYPE(UINT32, "uint32");
CHECK_TYPE(UINT64, "uint64");
CHECK_TYPE(COMPLEX64, "complex64");
CHECK_TYPE(COMPLEX128, "complex128");

}  // namespace tfso::ort
