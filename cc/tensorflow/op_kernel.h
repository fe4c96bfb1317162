// The OpKernel of every op. It finds the op of its node's name in cc/ops, and runs it.
#pragma once

#include "cc/ops/op.h"
#include "cc/tensorflow/tensors.h"

namespace tfso::ops {

// `DeviceCall` is CpuCall or GpuCall.
template <class DeviceCall>
class OpKernelOn final : public tensorflow::OpKernel {
 public:
  explicit OpKernelOn(OpKernelConstruction* construction) : OpKernel(construction) {
    const std::string name = type_string().substr(type_string().find('>') + 1);
    OP_REQUIRES_OK(construction, StatusOf([&] {
                     op_ = RegisteredOps().at(name)(NodeAttributes(construction->def()));
                   }));
  }

  void Compute(OpKernelContext* context) override {
    const absl::Status status = StatusOf([&] {
      DeviceCall call(context);
      op_->Run(call, /*device=*/call);
    });
    if (!status.ok()) context->SetStatus(status);
  }

 private:
  std::unique_ptr<const Op> op_;
};

}  // namespace tfso::ops
