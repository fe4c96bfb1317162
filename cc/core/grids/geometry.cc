#include "cc/core/grids/geometry.h"

#include <numeric>

namespace tfso {
namespace {

void RequireList(const char* name, const std::vector<int64_t>& values, size_t length, int least) {
  TFSO_REQUIRE(values.size() == length, "`", name, "` must have ", length,
               " values for this grid, but has ", values.size(), ".");
  for (int64_t value : values) {
    TFSO_REQUIRE(value >= least && value <= INT32_MAX, "`", name, "` must be from ", least,
                 " to 2^31 - 1, but is ", Tuple(values.data(), values.size()), ".");
  }
}

// The padding on both sides of one axis together, where it does not depend on the extent.
int64_t FixedPadding(const Window& window, int a) {
  switch (window.padding) {
    case Padding::kValid:
    case Padding::kSame:
      return 0;
    case Padding::kExplicit:
      return window.explicit_padding[2 * a] + window.explicit_padding[2 * a + 1];
  }
  RefuseUnknown("padding", int(window.padding));
}

int64_t CoarseExtent(const Window& window, int a, const WindowAxis& axis, int64_t fine) {
  if (window.padding == Padding::kSame) return CeilDiv(fine, axis.stride);
  const int64_t padding = FixedPadding(window, a);
  TFSO_REQUIRE(fine + padding >= axis.Span(), "The output would be empty along axis ", a,
               ": its extent ", fine, " plus padding ", padding, " is less than the window's size ",
               axis.Span(), ".");
  return (fine + padding - axis.Span()) / axis.stride + 1;
}

// The output extent of a transposed convolution. It follows Keras's rule for "valid" and "same",
// and PyTorch's for explicit padding.
int64_t FineExtent(const Window& window, int a, const WindowAxis& axis, int64_t coarse) {
  if (coarse == 0) return 0;
  const bool given = !window.output_padding.empty();
  const int64_t extra = given ? window.output_padding[a] : 0;
  // Every coarse cell but the last gives `stride` fine cells. This is what the last one gives.
  int64_t last = axis.Span() - FixedPadding(window, a) + extra;
  if (window.padding == Padding::kSame) last = given ? axis.Span() % 2 + extra : axis.stride;
  if (window.padding == Padding::kValid && !given) last = Max(last, axis.stride);
  const int64_t fine = (coarse - 1) * axis.stride + last;
  TFSO_REQUIRE(fine > 0, "The output would be empty along axis ", a, ": extent ", coarse,
               " with stride ", axis.stride, ", window size ", axis.Span(),
               " and this padding gives ", fine, ".");
  return fine;
}

int64_t PadBefore(const Window& window, int a, const WindowAxis& axis, int64_t fine) {
  switch (window.padding) {
    case Padding::kValid:
      return 0;
    case Padding::kExplicit:
      return window.explicit_padding[2 * a];
    case Padding::kSame: {
      const int64_t leftover = fine == kUnbounded ? 0 : fine % axis.stride;
      return Max(0, axis.Span() - (leftover ? leftover : axis.stride)) / 2;
    }
  }
  RefuseUnknown("padding", int(window.padding));
}

}  // namespace

Padding PaddingNamed(const std::string& name) {
  return ChoiceNamed<Padding>(
      "padding", name,
      {{"valid", Padding::kValid}, {"same", Padding::kSame}, {"explicit", Padding::kExplicit}});
}

Geometry Resolve(const Window& window, const GridShape& input, const GridShape* target) {
  const size_t ndim = input.ndim;
  RequireList("size", window.size, ndim, 1);
  RequireList("strides", window.strides, ndim, 1);
  RequireList("dilation_rate", window.dilations, ndim, 1);
  RequireList("padding", window.explicit_padding,
              window.padding == Padding::kExplicit ? 2 * ndim : 0, 0);
  if (!window.output_padding.empty()) RequireList("output_padding", window.output_padding, ndim, 0);
  if (target) {
    TFSO_REQUIRE(target->ndim == input.ndim, "`target` must have the grid's ", input.ndim,
                 " axes, but has ", target->ndim, ".");
    TFSO_REQUIRE(target->batch == input.batch, "`target` must have the grid's batch size ",
                 input.batch, ", but has ", target->batch, ".");
  }

  Geometry geometry{input.ndim, 1, window.transposed, {}, target ? *target : input};
  for (int a = 0; a < input.ndim; ++a) {
    WindowAxis& axis = geometry.axes[a];
    const int64_t common = std::gcd(window.strides[a], window.dilations[a]);
    axis = {window.size[a],
            window.strides[a],
            window.dilations[a],
            0,
            window.strides[a] / common,
            window.dilations[a] / common};
    geometry.taps *= axis.size;
    TFSO_REQUIRE(geometry.taps <= kMaxTaps,
                 "A kernel may have at most 4,096 taps, but its size is ",
                 Tuple(window.size.data(), ndim), ".");
    TFSO_REQUIRE(axis.Span() <= INT32_MAX, "A window must span fewer than 2^31 cells, but size ",
                 axis.size, " with `dilation_rate` ", axis.dilation, " spans ", axis.Span(), ".");

    int64_t& extent = geometry.output.extent[a];
    if (!target && extent != kUnbounded) {
      extent = window.transposed ? FineExtent(window, a, axis, extent)
                                 : CoarseExtent(window, a, axis, extent);
      TFSO_REQUIRE(extent <= INT32_MAX, "Extents must be within int32, but the output's is ",
                   extent, " along axis ", a, ".");
    }
    axis.pad = PadBefore(window, a, axis, window.transposed ? extent : input.extent[a]);
  }
  return geometry;
}

}  // namespace tfso
