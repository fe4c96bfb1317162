#include "cc/core/grids/attention.h"

#include "cc/ops/grids/grid.h"

// What attention and its gradient share.
#define TFSO_REGISTER_ATTENTION_OP(name) \
  REGISTER_OP(name)                      \
      .Input("qkv: T")                   \
      .Input("coords: int64")            \
      .Input("codes: int64")             \
      .Attr("T: " TFSO_FEATURE_TYPES)    \
      .Attr("U: {float, double}")        \
      .Attr("heads: int >= 1")           \
      .Attr("patch_size: int >= 1")

namespace tfso::ops {
namespace {

TFSO_REGISTER_ATTENTION_OP("SparseOps>PatchAttention")
    .Output("output: T")
    .Output("log_sums: U")
    .SetShapeFn([](InferenceContext* c) {
      int64_t heads;
      DimensionHandle channels;
      TF_RETURN_IF_ERROR(c->GetAttr("heads", &heads));
      TF_RETURN_IF_ERROR(c->Divide(SizeOfInput(c, 0, 1), 3, true, &channels));
      c->set_output(0, c->Matrix(SizeOfInput(c, 0, 0), channels));
      c->set_output(1, c->Matrix(SizeOfInput(c, 0, 0), heads));
      return absl::OkStatus();
    })
    .Doc(R"(Sorts each sample's sites by their codes, and lets them attend within patches.

qkv: [N, 3 * C], whose channels split as [3, heads, C / heads].
codes: [N]. They sort each sample before the next.
log_sums: For the gradient.)");

TFSO_REGISTER_ATTENTION_OP("SparseOps>PatchAttentionGrad")
    .Input("output: T")
    .Input("log_sums: U")
    .Input("grad: T")
    .Output("qkv_grad: T")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape)
    .Doc("The gradient of PatchAttention.");

template <class Device>
class AttentionOp : public Kernel<Device> {
 public:
  explicit AttentionOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        heads_(Attr<int64_t>(c, "heads")),
        patch_size_(Attr<int64_t>(c, "patch_size")),
        real_(Attr<DataType>(c, "U")) {}

 protected:
  Attention ReadAttention(OpKernelContext* context) const {
    const Tensor& qkv = context->input(0);
    const Tensor& coords = context->input(1);
    RequireRank(qkv, "qkv", 2, "[sites, 3 * channels]");
    RequireRank(coords, "coords", 2, "[sites, 1 + axes]");
    RequireNdim("coords", coords.dim_size(1) - 1, coords);
    const int64_t sites = qkv.dim_size(0);
    const int64_t channels = qkv.dim_size(1) / 3;
    RequireSiteCount(sites);
    RequireShape(coords, "coords", {sites, coords.dim_size(1)}, "the rows of `qkv`");
    RequireShape(context->input(2), "codes", {sites}, "the rows of `qkv`");
    TFSO_REQUIRE(qkv.dim_size(1) % 3 == 0 && channels > 0 && channels % heads_ == 0,
                 "`qkv` must have 3 * channels columns, and the ", heads_,
                 " `heads` must divide the channels, but its shape is ", ShapeOf(qkv), ".");
    TFSO_REQUIRE(real_ == RealType(qkv.dtype()),
                 "`U` must be the type that these features are computed in.");
    return {FeatureType(qkv),
            sites,
            heads_,
            channels / heads_,
            Min(patch_size_, kMaxSites),
            qkv.data(),
            Data<int64_t>(coords),
            coords.dim_size(1),
            Data<int64_t>(context->input(2))};
  }

 private:
  const int64_t heads_;
  const int64_t patch_size_;
  const DataType real_;
};

template <class Device>
class PatchAttentionOp : public AttentionOp<Device> {
  using AttentionOp<Device>::AttentionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Attention attention = this->ReadAttention(context);
    void* output = device.Output(0, {attention.sites, attention.channels()}).data();
    void* log_sums = device.Output(1, {attention.sites, attention.heads}).data();
    if (attention.sites > 0) PatchAttention(device, attention, output, log_sums);
  }
};

template <class Device>
class PatchAttentionGradOp : public AttentionOp<Device> {
  using AttentionOp<Device>::AttentionOp;

  void Run(OpKernelContext* context, Device& device) const override {
    const Attention attention = this->ReadAttention(context);
    const Tensor& output = context->input(3);
    const Tensor& log_sums = context->input(4);
    const Tensor& grad = context->input(5);
    RequireShape(output, "output", {attention.sites, attention.channels()}, "`qkv`");
    RequireShape(log_sums, "log_sums", {attention.sites, attention.heads}, "`qkv` and `heads`");
    RequireShape(grad, "grad", output.shape(), "`output`");
    void* qkv_grad = device.Output(0, context->input(0).shape()).data();
    if (attention.sites == 0) return;
    PatchAttentionGrad(device, {attention, output.data(), log_sums.data(), grad.data(), qkv_grad});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>PatchAttention", PatchAttentionOp, );
TFSO_REGISTER_KERNEL("SparseOps>PatchAttentionGrad", PatchAttentionGradOp, );

}  // namespace
}  // namespace tfso::ops
