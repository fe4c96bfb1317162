// Lets the gradient of a loop keep its tables on the GPU.
//
// That gradient takes each turn's tensors back from a list. TensorFlow's GPU kernel for this leaves
// out uint32, the dtype of tables, so it would copy the whole list to the host in every turn.
#ifdef TFSO_CUDA

#include "cc/tensorflow/tensors.h"
#include "tensorflow/core/framework/variant.h"
#include "tensorflow/core/kernels/tensor_list.h"

namespace tfso::ops {
namespace {

class PopTableOp : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    OP_REQUIRES_OK(context, StatusOf([&] { Pop(context); }));
  }

 private:
  static void Pop(OpKernelContext* context) {
    using tensorflow::TensorList;
    using tensorflow::Variant;
    TFSO_REQUIRE(context->input(0).dims() == 0, "`input_handle` must be a scalar.");
    const TensorList* list = context->input(0).scalar<Variant>()().get<TensorList>();
    TFSO_REQUIRE(
        list && !list->tensors().empty() && list->tensors().back().dtype() == tensorflow::DT_UINT32,
        "The list must end in a uint32 tensor that has been set.");
    context->set_output(1, list->tensors().back());

    TensorList rest = list->Copy();
    rest.tensors().pop_back();
    tensorflow::AllocatorAttributes on_host;
    on_host.set_on_host(true);
    tensorflow::Tensor* handle;
    ThrowIfError(context->allocate_output(0, {}, &handle, on_host));
    handle->scalar<Variant>()() = std::move(rest);
  }
};

// With a priority, it would not clash with a kernel that TensorFlow may add.
REGISTER_KERNEL_BUILDER(Name("TensorListPopBack")
                            .Device(tensorflow::DEVICE_GPU)
                            .TypeConstraint<uint32_t>("element_dtype")
                            .HostMemory("element_shape")
                            .Priority(1),
                        PopTableOp);

}  // namespace
}  // namespace tfso::ops

#endif
