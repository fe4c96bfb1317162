#include "cc/ops/grids/rows.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>GatherRows")
    .Input("values: T")
    .Input("rows: int64")
    .Output("output: T")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(SizeOfInput(c, 1, 0), SizeOfInput(c, 0, -1)));
      return absl::OkStatus();
    })
    .Doc("output[i] = values[rows[i]], or zeros for a row out of range.");

REGISTER_OP("SparseOps>ScatterRows")
    .Input("values: N * T")
    .Input("rows: N * int64")
    .Input("num_rows: int64")
    .Output("output: T")
    .Attr("N: int >= 1")
    .Attr("T: " TFSO_FEATURE_TYPES)
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle rows;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(c->num_inputs() - 1, &rows));
      c->set_output(0, c->Matrix(rows, SizeOfInput(c, 0, -1)));
      return absl::OkStatus();
    })
    .Doc(R"(Starts from zeros, and for each source in turn adds values[i] to output[rows[i]].

rows: Each must rise strictly, and stay below num_rows.)");

template <class Device>
class GatherRowsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Tensor& values = context->input(0);
    const Tensor& rows = context->input(1);
    RequireRank(values, "values", 2, "[rows, channels]");
    RequireRank(rows, "rows", 1, "[rows]");
    GatherOutput(device, values, Data<int64_t>(rows), 1,
                 MakeShape({rows.dim_size(0), values.dim_size(1)}));
  }
};

template <class Device>
class ScatterRowsOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const int sources = context->num_inputs() / 2;
    const Tensor& first = context->input(0);
    RequireRank(first, "values", 2, "[rows, channels]");
    const int64_t outputs = Scalar<int64_t>(context->input(2 * sources), "num_rows");
    TFSO_REQUIRE(outputs >= 0, "`num_rows` must be at least 0, but is ", outputs, ".");
    ScatterRowsArgs args{FeatureType(first), outputs, first.dim_size(1), {}, nullptr};
    for (int s = 0; s < sources; ++s) {
      const Tensor& values = context->input(s);
      const Tensor& rows = context->input(sources + s);
      RequireShape(values, "features", MakeShape({rows.NumElements(), args.channels}),
                   "its sites and the channels of the first");
      args.sources.push_back({values.data(), Data<int64_t>(rows), rows.NumElements()});
    }
    args.output = device.Output(0, MakeShape({outputs, args.channels})).data();
    ScatterRows(device, args);
  }
};

TFSO_REGISTER_KERNEL("SparseOps>GatherRows", GatherRowsOp, );
TFSO_REGISTER_KERNEL("SparseOps>ScatterRows", ScatterRowsOp, .HostMemory("num_rows"));

}  // namespace
}  // namespace tfso::ops
