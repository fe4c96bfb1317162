// A call of an op by ONNX Runtime, which is also its device: the runtime's threads, and our
// buffers.
#pragma once

#include <memory>

#include "cc/cpu/device.h"
#include "cc/onnxruntime/status.h"

namespace tfso::ort {

class RuntimeCall final : public ops::Call, public cpu::Device {
 public:
  // `input_names` has the name of the op's input that each of the node's tensors belongs to.
  RuntimeCall(const Api& api, OrtKernelContext* context,
              const std::vector<std::string>& input_names);

  std::vector<ops::Tensor> List(const char* name) const override;
  int OutputCount() const override { return static_cast<int>(is_written_.size()); }
  ops::Tensor NewOutput(int index, const ops::Shape& shape, const char* reusable) override;
  void PassOn(int index, const char* input, int position) override;
  bool ShareElements(int, const ops::Shape&, const char*, int64_t) override { return false; }

  // After the op has run. A file may give a node an input or an output that the op does not have.
  void RequireNothingLeftOver() const;

 private:
  ops::Tensor ViewOf(const OrtValue* value, const char* name) const;
  int ThreadsOfHost() const override;
  void RunWorkers(int count, const std::function<void(int)>& work) override;
  void* Allocate(int64_t bytes) override;

  const Api api_;
  OrtKernelContext* const context_;
  std::vector<ops::Tensor> inputs_;
  mutable std::vector<bool> is_read_;
  std::vector<bool> is_written_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> scratch_;
};

}  // namespace tfso::ort
