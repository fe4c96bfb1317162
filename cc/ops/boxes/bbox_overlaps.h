// The attributes of BboxOverlaps, which its XLA kernels share.
#pragma once

#include "cc/core/boxes/bbox_overlaps.h"
#include "cc/ops/host.h"

namespace tfso::ops {

struct OverlapAttrs {
  Overlap kind;
  bool aligned;
  int offset;

  explicit OverlapAttrs(const Attributes& attributes)
      : kind(OverlapNamed(attributes.String("mode"))),
        aligned(attributes.Bool("aligned")),
        offset(attributes.ZeroOrOne("offset")) {}
};

}  // namespace tfso::ops
