#include "cc/ops/grids/batch_norm.h"

namespace tfso::ops {
namespace {

class NormalizationOp {
 public:
  explicit NormalizationOp(const Attributes& attributes) : training_(attributes.Bool("training")) {}

 protected:
  Normalization Read(const Call& call) const {
    return ReadNormalization(call, call.FloatInput("features"), NormVectors(call), training_);
  }

  static void* VectorOutput(Call& call, int index, const Normalization& norm) {
    return call.FloatOutput(index, RealDType(norm.dtype), {norm.channels});
  }

 private:
  const bool training_;
};

class BatchNormOp : public NormalizationOp {
 public:
  using NormalizationOp::NormalizationOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Normalization norm = Read(call);
    void* output =
        call.FloatOutput(0, norm.dtype, {norm.rows, norm.channels}, /*reusable=*/"features");
    BatchNorm(device, {norm, output, VectorOutput(call, 1, norm), VectorOutput(call, 2, norm)});
  }
};

class BatchNormGradOp : public NormalizationOp {
 public:
  using NormalizationOp::NormalizationOp;

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Normalization norm = Read(call);
    const Floats grad = call.FloatInput("grad", norm.dtype);
    RequireShape(grad, "grad", {norm.rows, norm.channels}, "`features`");
    void* output = call.FloatOutput(0, norm.dtype, grad.shape, /*reusable=*/"grad");
    BatchNormGrad(device, {norm, grad.data(), output, VectorOutput(call, 1, norm),
                           VectorOutput(call, 2, norm)});
  }
};

struct SumRowsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats values = call.FloatInput("values");
    RequireRank(values, "values", 2, "[rows, channels]");
    SumRows(device, {values.dtype, values.shape[0], values.shape[1], values.data(),
                     call.FloatOutput(0, values.dtype, {values.shape[1]})});
  }
};

const Registration<BatchNormOp> kBatchNorm("BatchNorm");
const Registration<BatchNormGradOp> kBatchNormGrad("BatchNormGrad");
const Registration<SumRowsOp> kSumRows("SumRows");

}  // namespace
}  // namespace tfso::ops
