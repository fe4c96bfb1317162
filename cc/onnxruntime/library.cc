// Offers every op of cc/ops to ONNX Runtime, in the domain "tf_sparse_ops".
//
// To the runtime each takes any tensors and gives any. Besides the op's own attributes, a node has
// `inputs`, which names each of its tensors, and `format`. _deploy/onnx/own_ops.py writes them.
#include <algorithm>
#include <deque>
#include <mutex>

#include "cc/onnxruntime/attributes.h"
#include "cc/onnxruntime/call.h"
#include "cc/onnxruntime/flush_subnormals.h"
#include "cc/ops/op.h"

namespace tfso::ort {
namespace {

// It rises when an op gains an input or an attribute, which an older library would pass over.
constexpr int64_t kFormat = 1;

struct NamedOp : CustomOp {
  const std::string& name;
  ops::MakeOp make;
};

struct Kernel {
  Api api;
  std::vector<std::string> input_names;
  std::unique_ptr<const ops::Op> op;
};

// `CheckGrids` stands before every layer, and returns its first inputs as they are. With this, the
// runtime gives each of those outputs its input's memory. Any further ones are copied.
void PassFeaturesOnInPlace(CustomOp& op) {
  static int places[] = {0, 1, 2, 3, 4, 5, 6, 7};
  op.GetAliasMap = [](int** inputs, int** outputs) {
    *inputs = *outputs = places;
    return std::size(places);
  };
  op.ReleaseAliasMap = [](int*, int*) {};
}

// Otherwise an output of such an op would be written over some other input.
void RequireFeaturesFirst(const std::vector<std::string>& input_names) {
  const auto is_features = [](const std::string& name) { return name == "features"; };
  TFSO_REQUIRE(std::is_partitioned(input_names.begin(), input_names.end(), is_features),
               "The node's first inputs must be its `features`.");
}

OrtStatus* CreateKernel(const CustomOp* op, const AnyFunction* table, const OrtKernelInfo* node,
                        void** kernel) {
  const Api api(table);
  return StatusOf(api, [&] {
    const NodeAttributes attributes(api, node);
    TFSO_REQUIRE(attributes.Int("format") <= kFormat,
                 "A later version of tf_sparse_ops wrote this file. Use that version's library.");
    if (op->GetAliasMap) RequireFeaturesFirst(attributes.Strings("inputs"));
    *kernel = new Kernel{api, attributes.Strings("inputs"),
                         static_cast<const NamedOp*>(op)->make(attributes)};
  });
}

OrtStatus* Compute(void* erased, OrtKernelContext* context) {
  const Kernel& kernel = *static_cast<const Kernel*>(erased);
  return StatusOf(kernel.api, [&] {
    const FlushSubnormals as_in_tensorflow;
    RuntimeCall call(kernel.api, context, kernel.input_names);
    kernel.op->Run(call, /*device=*/call);
    call.RequireNothingLeftOver();
  });
}

CustomOp Callbacks() {
  CustomOp op{};
  op.version = kApiVersion;
  op.GetName = [](const CustomOp* self) { return static_cast<const NamedOp*>(self)->name.c_str(); };
  op.GetExecutionProviderType = [](const CustomOp*) { return "CPUExecutionProvider"; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const CustomOp*) { return size_t{1}; };
  op.GetInputType = op.GetOutputType = [](const CustomOp*, size_t) { return kAnyType; };
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const CustomOp*, size_t) { return kVariadic; };
  op.GetInputMemoryType = [](const CustomOp*, size_t) { return kDefaultMemory; };
  op.GetVariadicInputMinArity = op.GetVariadicOutputMinArity = [](const CustomOp*) { return 1; };
  op.GetVariadicInputHomogeneity =
      op.GetVariadicOutputHomogeneity = [](const CustomOp*) { return 0; };
  op.GetStartVersion = [](const CustomOp*) { return 1; };
  op.GetEndVersion = [](const CustomOp*) { return INT32_MAX; };
  op.CreateKernelV2 = CreateKernel;
  op.KernelComputeV2 = Compute;
  op.KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  return op;
}

// A domain must outlive every session that has it, so each runtime's is made once and never freed.
OrtCustomOpDomain* DomainOf(const AnyFunction* table) {
  static std::mutex mutex;
  static auto* const domains = new std::map<const AnyFunction*, OrtCustomOpDomain*>;
  static auto* const custom_ops = new std::deque<NamedOp>;
  const std::lock_guard lock(mutex);
  if (domains->count(table)) return domains->at(table);

  const Api api(table);
  OrtCustomOpDomain* domain;
  ThrowIfError(api, api.CreateCustomOpDomain("tf_sparse_ops", &domain));
  for (const auto& [name, make] : ops::RegisteredOps()) {
    custom_ops->push_back({Callbacks(), name, make});
    if (name == "CheckGrids") PassFeaturesOnInPlace(custom_ops->back());
    ThrowIfError(api, api.CustomOpDomain_Add(domain, &custom_ops->back()));
  }
  return (*domains)[table] = domain;
}

}  // namespace

// The runtime finds this by its name.
extern "C" __attribute__((visibility("default"))) OrtStatus* RegisterCustomOps(
    OrtSessionOptions* options, const ApiBase* base) {
  const AnyFunction* table = base->GetApi(kApiVersion);
  if (!table) {
    return Api(base->GetApi(1))
        .CreateStatus(kFail, "tf_sparse_ops needs ONNX Runtime 1.20 or later.");
  }
  const Api api(table);
  return StatusOf(api, [&] { ThrowIfError(api, api.AddCustomOpDomain(options, DomainOf(table))); });
}

}  // namespace tfso::ort
