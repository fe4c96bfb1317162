// What BboxOverlaps's device kernels and XLA kernels share.
#pragma once

#include "cc/core/boxes/bbox_overlaps.h"
#include "cc/ops/boxes/box_pairs.h"

namespace tfso::ops {

struct OverlapAttrs {
  Overlap kind;
  bool aligned;
  int offset;

  explicit OverlapAttrs(OpKernelConstruction* c)
      : kind(ChoiceAttr(c, "mode", OverlapNamed)),
        aligned(Attr<bool>(c, "aligned")),
        offset(FlagAttr(c, "offset")) {}
};

}  // namespace tfso::ops
