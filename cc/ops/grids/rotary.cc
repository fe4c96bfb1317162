#include "cc/core/grids/rotary.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {
namespace {

struct RotaryOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats qkv = call.FloatInput("qkv");
    const auto positions = call.Input<int64_t>("positions");
    const auto frequencies = call.Input<double>("frequencies");
    RequireRank(qkv, "qkv", 2, "[sites, 3 * channels]");
    RequireRank(positions, "positions", 2, "[sites, axes]");
    RequireRank(frequencies, "frequencies", 1, "[frequencies]");
    const int64_t sites = qkv.shape[0], axes = positions.shape[1];
    RequireNdim("positions", axes, positions);
    RequireShape(positions, "positions", {sites, axes}, "the rows of `qkv`");
    const int64_t depth = axes * 2 * frequencies.count();
    TFSO_REQUIRE(depth > 0 && qkv.shape[1] > 0 && qkv.shape[1] % (3 * depth) == 0,
                 "`qkv` must hold queries, keys and values in heads of ", depth,
                 " channels, two for each axis and frequency, but its shape is ", qkv.shape.Text(),
                 ".");
    Rotary(device, {qkv.dtype, sites, qkv.shape[1] / (3 * depth), axes, frequencies.count(),
                    qkv.data(), positions.data(), frequencies.data(),
                    call.FloatOutput(0, qkv.dtype, qkv.shape, /*reusable=*/"qkv")});
  }
};

const Registration<RotaryOp> kRotary("Rotary");

}  // namespace
}  // namespace tfso::ops
