#include "cc/core/grids/attention.h"
#include "cc/core/grids/curves.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

class AttentionOp {
 public:
  explicit AttentionOp(const Attributes& attributes)
      : heads_(attributes.IntAtLeast("heads", 1)),
        patch_size_(attributes.IntAtLeast("patch_size", 1)),
        is_sorted_(attributes.Bool("is_sorted")) {}

 protected:
  template <class Device>
  Attention ReadAttention(const Call& call, Device& device) const {
    const Floats qkv = call.FloatInput("qkv");
    const auto coords = call.Input<int64_t>("coords");
    const auto codes = call.Input<int64_t>("codes");
    RequireRank(qkv, "qkv", 2, "[sites, 3 * channels]");
    RequireRank(coords, "coords", 2, "[sites, 1 + axes]");
    RequireNdim("coords", coords.shape[1] - 1, coords);
    const int64_t sites = qkv.shape[0];
    const int64_t channels = qkv.shape[1] / 3;
    RequireSiteCount(sites);
    RequireShape(coords, "coords", {sites, coords.shape[1]}, "the rows of `qkv`");
    RequireShape(codes, "codes", {sites}, "the rows of `qkv`");
    TFSO_REQUIRE(qkv.shape[1] % 3 == 0 && channels > 0 && channels % heads_ == 0,
                 "`qkv` must have 3 * channels columns, and the ", heads_,
                 " `heads` must divide the channels, but its shape is ", qkv.shape.Text(), ".");
    int64_t* order = codes.data();
    if (!is_sorted_) {
      order = device.template Scratch<int64_t>(sites);
      CurveOrder(device, codes.data(), sites, order);
    }
    return {qkv.dtype,
            sites,
            heads_,
            channels / heads_,
            Min(patch_size_, kMaxSites),
            qkv.data(),
            coords.data(),
            coords.shape[1],
            order};
  }

 private:
  const int64_t heads_;
  const int64_t patch_size_;
  const bool is_sorted_;
};

class PatchAttentionOp : public AttentionOp {
 public:
  using AttentionOp::AttentionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Attention attention = ReadAttention(call, device);
    const DType dtype = attention.dtype;
    void* output = call.FloatOutput(0, dtype, {attention.sites, attention.channels()});
    void* log_sums = call.FloatOutput(1, RealDType(dtype), {attention.sites, attention.heads});
    if (attention.sites > 0) PatchAttention(device, attention, output, log_sums);
  }
};

class PatchAttentionGradOp : public AttentionOp {
 public:
  using AttentionOp::AttentionOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Attention attention = ReadAttention(call, device);
    const Floats output = call.FloatInput("output", attention.dtype);
    const Floats log_sums = call.FloatInput("log_sums", RealDType(attention.dtype));
    const Floats grad = call.FloatInput("grad", attention.dtype);
    RequireShape(output, "output", {attention.sites, attention.channels()}, "`qkv`");
    RequireShape(log_sums, "log_sums", {attention.sites, attention.heads}, "`qkv` and `heads`");
    RequireShape(grad, "grad", output.shape, "`output`");
    void* qkv_grad = call.FloatOutput(0, attention.dtype, call.Input("qkv").shape);
    if (attention.sites == 0) return;
    PatchAttentionGrad(device, {attention, output.data(), log_sums.data(), grad.data(), qkv_grad});
  }
};

const Registration<PatchAttentionOp> kPatchAttention("PatchAttention");
const Registration<PatchAttentionGradOp> kPatchAttentionGrad("PatchAttentionGrad");

}  // namespace
}  // namespace tfso::ops
