// An op checks its attributes, types and sizes, makes its outputs, and calls the kernel of its
// name. It knows neither TensorFlow nor ONNX Runtime, so both hosts run the same checks.
//
//   class NegateOp {
//    public:
//     explicit NegateOp(const Attributes& attributes);  // Only if it has some.
//     template <class Device>
//     void Run(Call& call, Device& device) const;
//   };
//   const Registration<NegateOp> kNegate("Negate");
//
// An op must ask for each of its inputs, even one that it does not need. Calls may overlap, so an
// op keeps nothing but its attributes, and perhaps a Warner. An attribute that is added after a
// release must be read only if `Attributes::Has` it: older ONNX files lack it.
#pragma once

#include <map>
#include <memory>

#include "cc/cpu/device.h"
#include "cc/ops/host.h"
#ifdef TFSO_CUDA
#include "gpu/device.h"
#endif

namespace tfso::ops {

class Op {
 public:
  virtual ~Op() = default;
  virtual void Run(Call& call, cpu::Device& device) const = 0;
#ifdef TFSO_CUDA
  virtual void Run(Call& call, gpu::Device& device) const = 0;
#endif
};

using MakeOp = std::unique_ptr<Op> (*)(const Attributes& attributes);

// Every op of this library, by its name without "SparseOps>".
inline std::map<std::string, MakeOp>& RegisteredOps() {
  static auto* const ops = new std::map<std::string, MakeOp>;
  return *ops;
}

template <class Definition>
class Registration {
 public:
  explicit Registration(const char* name) { RegisteredOps()[name] = Make; }

 private:
  class OnEachDevice final : public Op {
   public:
    explicit OnEachDevice(const Attributes& attributes) : definition_(Define(attributes)) {}

    void Run(Call& call, cpu::Device& device) const override { definition_.Run(call, device); }
#ifdef TFSO_CUDA
    void Run(Call& call, gpu::Device& device) const override { definition_.Run(call, device); }
#endif

   private:
    const Definition definition_;
  };

  static Definition Define([[maybe_unused]] const Attributes& attributes) {
    if constexpr (std::is_empty_v<Definition>) {
      return Definition{};
    } else {
      return Definition(attributes);
    }
  }

  static std::unique_ptr<Op> Make(const Attributes& attributes) {
    return std::make_unique<OnEachDevice>(attributes);
  }
};

}  // namespace tfso::ops
