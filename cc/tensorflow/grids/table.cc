#include "cc/tensorflow/registration.h"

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

TFSO_REGISTER_KERNEL("SparseOps>Rulebook",
                     .HostMemory("shape").HostMemory("target_shape").HostMemory("output_shape"));
TFSO_REGISTER_KERNEL("SparseOps>ReverseRulebook", .HostMemory("num_inputs"));

}  // namespace
}  // namespace tfso::ops
