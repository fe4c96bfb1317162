// The base of the kernels that let XLA compile an op, by building it from XLA's own operations.
#pragma once

#include "cc/tensorflow/tensors.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "xla/hlo/builder/xla_builder.h"

namespace tfso::ops {

using tensorflow::XlaOpKernelContext;
using xla::XlaOp;

// An input's shape, with the bound in place of a size that depends on the data.
inline Shape InputBounds(XlaOpKernelContext* context, int index) {
  const absl::StatusOr<xla::Shape> shape = context->InputXlaShape(index);
  ThrowIfError(shape.status());
  TFSO_REQUIRE(shape->IsArray(), "Under XLA, input ", index, " must be an array of numbers.");
  return Shape(std::vector<int64_t>(shape->dimensions().begin(), shape->dimensions().end()));
}

class XlaKernel : public tensorflow::XlaOpKernel {
 public:
  explicit XlaKernel(OpKernelConstruction* construction) : XlaOpKernel(construction) {}

  void Compile(XlaOpKernelContext* context) final {
    OP_REQUIRES_OK(context, StatusOf([&] { Build(context); }));
  }

 protected:
  NodeAttributes attributes() const { return NodeAttributes(def()); }

 private:
  virtual void Build(XlaOpKernelContext* context) const = 0;
};

}  // namespace tfso::ops

// Registers an op for XLA in two ways. REGISTER_XLA_OP tells XLA which inputs are `constants`, but
// only creates a kernel if this library is loaded before XLA starts. The two direct registrations
// create one in any case, and their priority keeps them from clashing with it.
#define TFSO_REGISTER_XLA_KERNEL(name, Op, constants)                                           \
  REGISTER_XLA_OP(Name(name) constants, Op);                                                    \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_CPU_XLA_JIT).Priority(1), Op); \
  REGISTER_KERNEL_BUILDER(Name(name).Device(::tensorflow::DEVICE_GPU_XLA_JIT).Priority(1), Op)
