#include "cc/ops/grids/table.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

Window ReadWindow(const Attributes& attributes) {
  return {attributes.Ints("size"),
          attributes.Ints("strides"),
          attributes.Ints("dilations"),
          PaddingNamed(attributes.String("padding")),
          attributes.Ints("explicit_padding"),
          attributes.Ints("output_padding"),
          attributes.Bool("transposed")};
}

template <class Device>
NewTable TableOutputs(Call& call, const Device& device, int64_t taps, int64_t rows) {
  return {call.Output<uint32_t>(0, {taps, rows}),
          call.Output<uint32_t>(1, {OrderSize(device, taps, rows)})};
}

class BuildTableOp {
 public:
  explicit BuildTableOp(const Attributes& attributes)
      : window_(ReadWindow(attributes)),
        taps_(attributes.Ints("taps")),
        sites_are_checked_(attributes.Bool("sites_are_checked")) {}

  template <class Device>
  void Run(Call& call, Device& device) const {
    BuildTableArgs args{};
    args.input = ReadSites(call);
    Sites target;
    if (const auto coords = call.Optional("target_coords")) {
      target = ReadSites("target", *coords, call.Input("target_shape"));
      const bool is_input = target.coords == args.input.coords &&
                            target.count == args.input.count &&
                            AreEqual(target.shape, args.input.shape);
      args.target = is_input ? &args.input : &target;
      call.PassOn(2, "target_coords");
    }
    args.geometry = Resolve(window_, args.input.shape, args.target ? &args.target->shape : nullptr);
    args.chosen_taps = taps_;
    args.sites_are_checked = sites_are_checked_;
    for (int64_t tap : taps_) {
      TFSO_REQUIRE(args.target && tap >= 0 && tap < args.geometry.taps && args.taps() <= kMaxTaps,
                   "`taps` needs a target, and at most 4,096 values below the window's ",
                   args.geometry.taps, " taps.");
    }
    args.allocate_coords = CoordsOutput(call, 2, args.geometry.ndim);
    args.allocate_table = [&](int64_t rows) {
      return TableOutputs(call, device, args.taps(), rows);
    };
    BuildTable(device, args);
    WriteShape(call, 3, args.geometry.output);
  }

 private:
  const Window window_;
  const std::vector<int64_t> taps_;
  const bool sites_are_checked_;
};

struct ReverseTableOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Table table = ReadTable(call, Scalar(call.Input<int64_t>("num_inputs")));
    ReverseTable(device, {table, TableOutputs(call, device, table.taps, table.inputs)});
  }
};

const Registration<BuildTableOp> kRulebook("Rulebook");
const Registration<ReverseTableOp> kReverseRulebook("ReverseRulebook");

}  // namespace
}  // namespace tfso::ops
