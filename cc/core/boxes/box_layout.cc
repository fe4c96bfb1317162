#include "cc/core/boxes/box_layout.h"

#include <algorithm>

#include "cc/core/choices.h"
#include "cc/core/errors.h"

namespace tfso {
namespace {

std::string Text(const Sizes& shape) { return Tuple(shape.data(), shape.size()); }

// The size of the `back`-th axis from the end. As in broadcasting, a missing axis has size 1.
int64_t FromEnd(const Sizes& shape, size_t back) {
  return back <= shape.size() ? shape[shape.size() - back] : 1;
}

}  // namespace

bool HasForm(BoxForm form, int64_t columns) {
  switch (form) {
    case BoxForm::kCorners:
      return columns == 4;
    case BoxForm::kRotated:
      return columns == 5 || columns == 7;
  }
  RefuseUnknown("box form", int(form));
}

const char* ShapeText(BoxForm form) {
  switch (form) {
    case BoxForm::kCorners:
      return "[..., boxes, 4]";
    case BoxForm::kRotated:
      return "[..., boxes, 5] or [..., boxes, 7]";
  }
  RefuseUnknown("box form", int(form));
}

Sizes OverlapShape(BoxForm form, const Sizes& boxes1, const Sizes& boxes2, bool aligned) {
  for (const Sizes* shape : {&boxes1, &boxes2}) {
    TFSO_REQUIRE(shape->size() >= 2 && HasForm(form, shape->back()),
                 shape == &boxes1 ? "`boxes1`" : "`boxes2`", " must have shape ", ShapeText(form),
                 ", but has ", Text(*shape), ".");
  }
  TFSO_REQUIRE(boxes1.back() == boxes2.back(),
               "`boxes1` and `boxes2` must have equally many numbers in a box, but have ",
               boxes1.back(), " and ", boxes2.back(), ".");
  Sizes output;
  for (size_t back = std::max(boxes1.size(), boxes2.size()); back > 2; --back) {
    const int64_t a = FromEnd(boxes1, back);
    const int64_t b = FromEnd(boxes2, back);
    TFSO_REQUIRE(a == b || a == 1 || b == 1,
                 "The batch axes of `boxes1` and `boxes2` must broadcast, but their shapes are ",
                 Text(boxes1), " and ", Text(boxes2), ".");
    output.push_back(a == 1 ? b : a);
  }
  const int64_t first = FromEnd(boxes1, 2);
  const int64_t second = FromEnd(boxes2, 2);
  TFSO_REQUIRE(!aligned || first == second,
               "With `aligned`, `boxes1` and `boxes2` must have equally many boxes, but have ",
               first, " and ", second, ".");
  output.push_back(first);
  if (!aligned) output.push_back(second);
  return output;
}

BoxLayout MakeBoxLayout(const Sizes& boxes1, const Sizes& boxes2, bool aligned) {
  BoxLayout layout{{}, {FromEnd(boxes1, 2), FromEnd(boxes2, 2)}, aligned};
  BoxBatches& batches = layout.batches;
  for (size_t back = std::max(boxes1.size(), boxes2.size()); back > 2; --back) {
    const int64_t a = FromEnd(boxes1, back);
    const int64_t b = FromEnd(boxes2, back);
    const int last = batches.rank - 1;
    if (a == 1 && b == 1) continue;
    if (last >= 0 && batches.present[0][last] == (a > 1) && batches.present[1][last] == (b > 1)) {
      batches.size[last] *= std::max(a, b);
      continue;
    }
    TFSO_REQUIRE(
        batches.rank < BoxBatches::kMaxRank,
        "The batch axes may change how they broadcast at most 7 times, but the shapes are ",
        Text(boxes1), " and ", Text(boxes2), ".");
    batches.size[batches.rank] = std::max(a, b);
    batches.present[0][batches.rank] = a > 1;
    batches.present[1][batches.rank] = b > 1;
    ++batches.rank;
  }
  // With `aligned`, a last batch axis that both sides have can be merged with the axis of boxes.
  // One long row of pairs is quicker than many short ones.
  const int last = batches.rank - 1;
  if (aligned && last >= 0 && batches.present[0][last] && batches.present[1][last]) {
    layout.count[0] *= batches.size[last];
    layout.count[1] *= batches.size[last];
    --batches.rank;
  }
  return layout;
}

}  // namespace tfso
