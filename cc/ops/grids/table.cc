#include "cc/ops/grids/table.h"

#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

REGISTER_OP("SparseOps>Rulebook")
    .Input("coords: int64")
    .Input("shape: int32")
    .Input("target_coords: has_target * int64")
    .Input("target_shape: has_target * int32")
    .Output("table: uint32")
    .Output("order: uint32")
    .Output("output_coords: int64")
    .Output("output_shape: int32")
    .Attr("has_target: int >= 0 = 0")
    .Attr("size: list(int)")
    .Attr("strides: list(int)")
    .Attr("dilations: list(int)")
    .Attr("padding: {'valid', 'same', 'explicit'}")
    .Attr("explicit_padding: list(int) = []")
    .Attr("output_padding: list(int) = []")
    .Attr("transposed: bool = false")
    .Attr("taps: list(int) = []")
    .Attr("sites_are_checked: bool = false")
    .SetShapeFn([](InferenceContext* c) {
      std::vector<int64_t> size;
      TF_RETURN_IF_ERROR(c->GetAttr("size", &size));
      const bool has_target = c->num_inputs() > 2 && c->Rank(c->input(2)) == 2;
      const DimensionHandle rows = has_target ? c->Dim(c->input(2), 0) : c->UnknownDim();
      c->set_output(0, c->Matrix(c->UnknownDim(), rows));
      c->set_output(1, c->Vector(c->UnknownDim()));
      InferSites(c, 2, rows, c->MakeDim(1 + size.size()));
      return absl::OkStatus();
    })
    .Doc(R"(Finds the input row that each tap of each output row reads.

The sides are related by fine = stride * coarse + dilation * tap - pad. The output has the
target's sites, or without a target every site that an input reaches.

table: Opaque. Only ops of this library may read it.
order: Opaque. The table again, in a form that is quick to compute with, or empty.
transposed: The input is the coarse side.
taps: The window's taps that the table has, in its order. Empty for all. Needs a target.
sites_are_checked: All given sites are known to keep the rules, so a GPU need not wait to check.)");

REGISTER_OP("SparseOps>ReverseRulebook")
    .Input("table: uint32")
    .Input("num_inputs: int64")
    .Output("reversed: uint32")
    .Output("order: uint32")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle inputs;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(1, &inputs));
      c->set_output(0, c->Matrix(c->UnknownDim(), inputs));
      c->set_output(1, c->Vector(c->UnknownDim()));
      return absl::OkStatus();
    })
    .Doc("The same pairs of rows, with input and output exchanged.");

Window ReadWindow(OpKernelConstruction* c) {
  using List = std::vector<int64_t>;
  return {Attr<List>(c, "size"),
          Attr<List>(c, "strides"),
          Attr<List>(c, "dilations"),
          ChoiceAttr(c, "padding", PaddingNamed),
          Attr<List>(c, "explicit_padding"),
          Attr<List>(c, "output_padding"),
          Attr<bool>(c, "transposed")};
}

template <class Device>
NewTable TableOutputs(Device& device, int64_t taps, int64_t rows) {
  return {Data<uint32_t>(device.Output(0, {taps, rows})),
          Data<uint32_t>(device.Output(1, {Device::OrderSize(taps, rows)}))};
}

template <class Device>
class BuildTableOp : public Kernel<Device> {
 public:
  explicit BuildTableOp(OpKernelConstruction* c)
      : Kernel<Device>(c),
        window_(ReadWindow(c)),
        taps_(Attr<std::vector<int64_t>>(c, "taps")),
        sites_are_checked_(Attr<bool>(c, "sites_are_checked")) {}

 private:
  void Run(OpKernelContext* context, Device& device) const override {
    BuildTableArgs args{};
    args.input = ReadSites("coords", context->input(0), context->input(1));
    Sites target;
    if (const Tensor* coords = Optional(context, "target_coords")) {
      const Tensor& shape = context->input(3);
      target = ReadSites("target", *coords, shape);
      const bool is_input = target.coords == args.input.coords &&
                            target.count == args.input.count &&
                            shape.tensor_data() == context->input(1).tensor_data();
      args.target = is_input ? &args.input : &target;
      context->set_output(2, *coords);
    }
    args.geometry = Resolve(window_, args.input.shape, args.target ? &args.target->shape : nullptr);
    args.chosen_taps = taps_;
    args.sites_are_checked = sites_are_checked_;
    for (int64_t tap : taps_) {
      TFSO_REQUIRE(args.target && tap >= 0 && tap < args.geometry.taps && args.taps() <= kMaxTaps,
                   "`taps` needs a target, and at most 4,096 values below the window's ",
                   args.geometry.taps, " taps.");
    }
    args.allocate_coords = CoordsOutput(device, 2, args.geometry.ndim);
    args.allocate_table = [&](int64_t rows) { return TableOutputs(device, args.taps(), rows); };
    BuildTable(device, args);
    WriteShape(device, 3, args.geometry.output);
  }

  const Window window_;
  const std::vector<int64_t> taps_;
  const bool sites_are_checked_;
};

template <class Device>
class ReverseTableOp : public Kernel<Device> {
  using Kernel<Device>::Kernel;

  void Run(OpKernelContext* context, Device& device) const override {
    const Table table =
        ReadTable(context->input(0), Scalar<int64_t>(context->input(1), "num_inputs"));
    ReverseTable(device, {table, TableOutputs(device, table.taps, table.inputs)});
  }
};

TFSO_REGISTER_KERNEL("SparseOps>Rulebook", BuildTableOp,
                     .HostMemory("shape").HostMemory("target_shape").HostMemory("output_shape"));
TFSO_REGISTER_KERNEL("SparseOps>ReverseRulebook", ReverseTableOp, .HostMemory("num_inputs"));

}  // namespace
}  // namespace tfso::ops
