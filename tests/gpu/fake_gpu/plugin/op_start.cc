#include "tests/gpu/fake_gpu/plugin/op_start.h"

#include "tensorflow/c/kernels.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tests/gpu/fake_gpu/plugin/journal.h"
#include "tests/gpu/fake_gpu/plugin/memory.h"

namespace fake_gpu {

Stream& StartOp(tensorflow::OpKernelContext* context) {
  NoteOpType(context->op_kernel().type_string());
  TF_Status* status = TF_NewStatus();
  const SP_Stream handle = TF_GetStream(reinterpret_cast<TF_OpKernelContext*>(context), status);
  if (TF_GetCode(status) != TF_OK) Fault(TF_Message(status));
  TF_DeleteStatus(status);
  Stream& stream = *reinterpret_cast<Stream*>(handle);

  for (int i = 0; i < context->num_inputs(); ++i) {
    if (!context->has_input(i) || context->input_is_ref(i)) continue;
    const tensorflow::Tensor& input = context->input(i);
    if (!tensorflow::DataTypeCanUseMemcpy(input.dtype()) || input.TotalBytes() == 0) continue;
    const bool is_on_host = context->input_memory_type(i) == tensorflow::HOST_MEMORY;
    RequireOwner(input.data(), is_on_host ? kHost : stream.gpu(), "input " + std::to_string(i));
  }
  return stream;
}

}  // namespace fake_gpu
