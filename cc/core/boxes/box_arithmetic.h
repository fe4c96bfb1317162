// The overlap of two boxes and its gradient, written once for the CPU, the GPU and XLA.
//
// `V` is float, double or xla::XlaOp. Nothing branches on a value, so loops over these vectorise.
#pragma once

#include <cmath>
#include <type_traits>

#include "cc/core/choices.h"
#include "cc/core/platform.h"

namespace tfso {

enum class Overlap { kIou, kIof, kGiou, kDiou, kCiou };

// Calls `body` with `kind` as a compile-time constant.
template <class Body>
inline __attribute__((always_inline)) void WithOverlap(Overlap kind, Body&& body) {
  switch (kind) {
    case Overlap::kIou:
      return body(std::integral_constant<Overlap, Overlap::kIou>{});
    case Overlap::kIof:
      return body(std::integral_constant<Overlap, Overlap::kIof>{});
    case Overlap::kGiou:
      return body(std::integral_constant<Overlap, Overlap::kGiou>{});
    case Overlap::kDiou:
      return body(std::integral_constant<Overlap, Overlap::kDiou>{});
    case Overlap::kCiou:
      return body(std::integral_constant<Overlap, Overlap::kCiou>{});
  }
  RefuseUnknown("mode", int(kind));
}

// Also holds the gradient to each of these fields.
template <class V>
struct Box {
  V x1, y1, x2, y2;
  V area, angle;  // The angle is atan(width / height), and is only set for CIoU.
};
constexpr int kBoxFields = 6;

template <class V>
struct BoxPair {
  Box<V> first, second;
};

namespace boxes {

// XLA has functions of these names for its own type.
template <class V, class Result = V>
using IfNumber = std::enable_if_t<std::is_floating_point_v<V>, Result>;
template <class V>
TFSO_SHARED_INLINE IfNumber<V> ScalarLike(V, double value) {
  return static_cast<V>(value);
}
template <class V>
TFSO_SHARED_INLINE IfNumber<V, bool> Lt(V a, V b) {
  return a < b;
}
template <class V>
TFSO_SHARED_INLINE IfNumber<V, bool> Eq(V a, V b) {
  return a == b;
}
template <class V>
TFSO_SHARED_INLINE IfNumber<V> Select(bool condition, V yes, V no) {
  return condition ? yes : no;
}
template <class V>
TFSO_SHARED_INLINE IfNumber<V> Atan2(V y, V x) {
  return std::atan2(y, x);
}

template <class V>
TFSO_SHARED_INLINE V Lesser(V a, V b) {
  return Select(Lt(a, b), a, b);
}
template <class V>
TFSO_SHARED_INLINE V Greater(V a, V b) {
  return Select(Lt(b, a), a, b);
}

// A length below zero counts as zero. NaN stays NaN.
template <class V>
TFSO_SHARED_INLINE V Length(V low, V high, V offset) {
  return Greater(ScalarLike(low, 0), high - low + offset);
}
template <class V>
TFSO_SHARED_INLINE V LengthGrad(V length, V grad) {
  return Select(Eq(length, ScalarLike(grad, 0)), ScalarLike(grad, 0), grad);
}

// A zero denominator gives 0.
template <class V>
TFSO_SHARED_INLINE V Ratio(V a, V b) {
  return Select(Eq(b, ScalarLike(b, 0)), ScalarLike(b, 0), a / b);
}

// The share of a gradient that `a` gets as the lesser of the two. A tie is split, so that equal
// boxes, which cannot overlap better, get no gradient.
template <class V>
TFSO_SHARED_INLINE V LesserShare(V a, V b) {
  return Select(Lt(a, b), ScalarLike(a, 1), Select(Eq(a, b), ScalarLike(a, 0.5), ScalarLike(a, 0)));
}

template <class V>
TFSO_SHARED_INLINE Box<V> Measure(Overlap kind, V x1, V y1, V x2, V y2, V offset) {
  const V width = Length(x1, x2, offset), height = Length(y1, y2, offset);
  return {x1,
          y1,
          x2,
          y2,
          width * height,
          kind == Overlap::kCiou ? Atan2(width, height) : width - width};
}

// Folds the gradients to the area and the angle into those to the corners.
template <class V>
TFSO_SHARED_INLINE Box<V> MeasureGrad(const Box<V>& box, const Box<V>& grad, V offset) {
  const V width = Length(box.x1, box.x2, offset), height = Length(box.y1, box.y2, offset);
  const V turn = Ratio(grad.angle, width * width + height * height);
  const V to_width = LengthGrad(width, (grad.area + turn) * height);
  const V to_height = LengthGrad(height, (grad.area - turn) * width);
  return {grad.x1 - to_width,  grad.y1 - to_height, grad.x2 + to_width,
          grad.y2 + to_height, grad.area,           grad.angle};
}

// Two boxes along one axis.
template <class V>
struct Extents {
  V low1, high1, low2, high2;
  V shared, enclosing, shift;  // `shift` is between the centres.

  TFSO_SHARED_INLINE Extents(V l1, V h1, V l2, V h2, V offset)
      : low1(l1),
        high1(h1),
        low2(l2),
        high2(h2),
        shared(Length(Greater(l1, l2), Lesser(h1, h2), offset)),
        enclosing(Length(Lesser(l1, l2), Greater(h1, h2), offset)),
        shift(((l1 - l2) + (h1 - h2)) * ScalarLike(l1, 0.5)) {}

  TFSO_SHARED_INLINE void Grad(V to_shared, V to_enclosing, V to_shift, V& l1, V& h1, V& l2,
                               V& h2) const {
    const V inner = LengthGrad(shared, to_shared), outer = LengthGrad(enclosing, to_enclosing);
    const V moved = to_shift * ScalarLike(to_shift, 0.5);
    const V lower = LesserShare(low1, low2) * (inner - outer),
            shorter = LesserShare(high1, high2) * (inner - outer);
    l1 = lower - inner + moved;
    l2 = -lower - outer - moved;
    h1 = shorter + outer + moved;
    h2 = inner - shorter - moved;
  }
};

// Whatever `kind` does not need is dead code once this is inlined.
template <Overlap kKind, class V>
struct Pairing {
  static constexpr bool kDistance = kKind == Overlap::kDiou || kKind == Overlap::kCiou;
  static constexpr double kAspectScale = 4 / (M_PI * M_PI);

  Extents<V> x, y;
  V whole, ratio, hull, diagonal, distance, turn, aspect, weight;

  TFSO_SHARED_INLINE Pairing(const Box<V>& a, const Box<V>& b, V offset)
      : x(a.x1, a.x2, b.x1, b.x2, offset), y(a.y1, a.y2, b.y1, b.y2, offset) {
    const V shared = x.shared * y.shared;
    // IoF takes in the second area only to pass on its NaN.
    whole = kKind == Overlap::kIof ? a.area + (b.area - b.area) : a.area + b.area - shared;
    ratio = Ratio(shared, whole);
    hull = x.enclosing * y.enclosing;
    diagonal = x.enclosing * x.enclosing + y.enclosing * y.enclosing;
    distance = Ratio(x.shift * x.shift + y.shift * y.shift, diagonal);
    turn = a.angle - b.angle;
    aspect = turn * turn * ScalarLike(turn, kAspectScale);
    weight = Ratio(aspect, ScalarLike(ratio, 1) - ratio + aspect);
  }

  TFSO_SHARED_INLINE V Value() const {
    if constexpr (kKind == Overlap::kGiou) {
      return ratio - Ratio(hull - whole, hull);
    } else if constexpr (kKind == Overlap::kDiou) {
      return ratio - distance;
    } else if constexpr (kKind == Overlap::kCiou) {
      return ratio - distance - weight * aspect;
    } else {
      static_assert(kKind == Overlap::kIou || kKind == Overlap::kIof);
      return ratio;
    }
  }

  // The true derivative: CIoU's weight is not held constant.
  TFSO_SHARED_INLINE BoxPair<V> Grad(V grad) const {
    const V zero = ScalarLike(grad, 0), two = ScalarLike(grad, 2);
    V to_shared = Ratio(kKind == Overlap::kCiou ? grad - grad * weight * weight : grad, whole);
    V to_whole = -to_shared * ratio, to_width = zero, to_height = zero, to_shift = zero,
      to_turn = zero;
    if (kKind == Overlap::kGiou) {
      const V per_hull = Ratio(grad, hull), to_hull = -per_hull * Ratio(whole, hull);
      to_whole = to_whole + per_hull;
      to_width = to_hull * y.enclosing, to_height = to_hull * x.enclosing;
    }
    if (kDistance) {
      to_shift = -two * Ratio(grad, diagonal);
      to_width = -to_shift * distance * x.enclosing, to_height = -to_shift * distance * y.enclosing;
    }
    if (kKind == Overlap::kCiou)
      to_turn = grad * weight * (weight - two) * turn * ScalarLike(turn, 2 * kAspectScale);
    if (kKind != Overlap::kIof) to_shared = to_shared - to_whole;

    Box<V> a, b;
    x.Grad(to_shared * y.shared, to_width, kDistance ? to_shift * x.shift : zero, a.x1, a.x2, b.x1,
           b.x2);
    y.Grad(to_shared * x.shared, to_height, kDistance ? to_shift * y.shift : zero, a.y1, a.y2, b.y1,
           b.y2);
    a.area = to_whole, b.area = kKind == Overlap::kIof ? zero : to_whole;
    a.angle = to_turn, b.angle = -to_turn;
    return {a, b};
  }
};

}  // namespace boxes
}  // namespace tfso
