// The overlap of two boxes and its gradient, written once for the CPU, the GPU and XLA.
//
// `V` is float, double or xla::XlaOp. Nothing branches on a value, so loops over these vectorise.
//
// An infinite corner gives the limit as all such corners move outward together. It is replaced by
// kFar when its box is measured, so the arithmetic on pairs never meets inf - inf or inf * 0.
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

// A box with what is worked out once for it, however many pairs it is in.
template <class V>
struct Box {
  V x1, y1, x2, y2;
  V area;
  V angle;       // atan(width / height). Only CIoU sets it.
  V negligible;  // A shared area up to this counts as none. It is 0 unless a corner was infinite.
};
constexpr int kBoxFields = 7;

// The gradient to the fields of a Box.
template <class V>
struct BoxGrad {
  V x1, y1, x2, y2, area, angle;
};
constexpr int kBoxGradFields = 6;

template <class V>
struct PairGrad {
  BoxGrad<V> first, second;
};

namespace boxes {

// Stands for infinity. It dwarfs any real coordinate, and sums of a few squares still fit float32.
constexpr double kFar = 0x1p60;
// A smaller share of a box that reaches kFar is what is left of finite / infinite, which is 0.
constexpr double kNegligibleShare = 0x1p-24;

// XLA has functions of these names for XlaOp. These are the same for plain numbers.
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
TFSO_SHARED_INLINE IfNumber<V, bool> Le(V a, V b) {
  return a <= b;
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
TFSO_SHARED_INLINE IfNumber<V> Abs(V a) {
  return std::abs(a);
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
// `grad`, unless the length was cut off at zero.
template <class V>
TFSO_SHARED_INLINE V LengthGrad(V length, V grad) {
  return Select(Eq(length, ScalarLike(grad, 0)), ScalarLike(grad, 0), grad);
}

// A zero denominator gives 0.
template <class V>
TFSO_SHARED_INLINE V Ratio(V a, V b) {
  return Select(Eq(b, ScalarLike(b, 0)), ScalarLike(b, 0), a / b);
}

// How much of the gradient of min(a, b) goes to `a`. In a tie each gets half. The halves then
// cancel for two equal boxes, which cannot overlap better and so should get no gradient.
template <class V>
TFSO_SHARED_INLINE V LesserShare(V a, V b) {
  return Select(Lt(a, b), ScalarLike(a, 1), Select(Eq(a, b), ScalarLike(a, 0.5), ScalarLike(a, 0)));
}

template <class V>
TFSO_SHARED_INLINE V FarIfInfinite(V corner) {
  const V far = ScalarLike(corner, kFar);
  const V signed_far = Select(Lt(corner, ScalarLike(corner, 0)), -far, far);
  return Select(Eq(Abs(corner), ScalarLike(corner, INFINITY)), signed_far, corner);
}

// `if_far` for a corner that stands for infinity, and `otherwise` for any other.
template <class V>
TFSO_SHARED_INLINE V IfFar(V corner, V if_far, V otherwise) {
  return Select(Eq(Abs(corner), ScalarLike(corner, kFar)), if_far, otherwise);
}

// Measure for a box that is known to have no corner as far out as kFar. It is about twice as fast.
template <class V>
TFSO_SHARED_INLINE Box<V> MeasureNear(Overlap kind, V x1, V y1, V x2, V y2, V offset) {
  const V width = Length(x1, x2, offset);
  const V height = Length(y1, y2, offset);
  const V area = width * height;
  // Unlike a constant, this is NaN for a box with a NaN, and under XLA it has the boxes' shape.
  const V zero = area - area;
  return {x1, y1, x2, y2, area, kind == Overlap::kCiou ? Atan2(width, height) : zero, zero};
}

template <class V>
TFSO_SHARED_INLINE Box<V> Measure(Overlap kind, V x1, V y1, V x2, V y2, V offset) {
  Box<V> box = MeasureNear(kind, FarIfInfinite(x1), FarIfInfinite(y1), FarIfInfinite(x2),
                           FarIfInfinite(y2), offset);
  const V reach = Greater(Greater(Abs(box.x1), Abs(box.x2)), Greater(Abs(box.y1), Abs(box.y2)));
  box.negligible = IfFar(reach, box.area * ScalarLike(reach, kNegligibleShare), box.negligible);
  return box;
}

// Folds the gradients to the area and the angle into those to the corners. An infinite corner gets
// none.
template <class V>
TFSO_SHARED_INLINE BoxGrad<V> MeasureGrad(const Box<V>& box, BoxGrad<V> grad, V offset) {
  const V width = Length(box.x1, box.x2, offset);
  const V height = Length(box.y1, box.y2, offset);
  const V turn = Ratio(grad.angle, width * width + height * height);
  const V to_width = LengthGrad(width, (grad.area + turn) * height);
  const V to_height = LengthGrad(height, (grad.area - turn) * width);
  const V zero = ScalarLike(width, 0);
  grad.x1 = IfFar(box.x1, zero, grad.x1 - to_width);
  grad.y1 = IfFar(box.y1, zero, grad.y1 - to_height);
  grad.x2 = IfFar(box.x2, zero, grad.x2 + to_width);
  grad.y2 = IfFar(box.y2, zero, grad.y2 + to_height);
  return grad;
}

// Two boxes along one axis.
template <class V>
struct Extents {
  V low1, high1, low2, high2;
  V shared;     // The length that both cover.
  V enclosing;  // From the lowest edge to the highest.
  V shift;      // From the second's centre to the first's.

  TFSO_SHARED_INLINE Extents(V l1, V h1, V l2, V h2, V offset)
      : low1(l1),
        high1(h1),
        low2(l2),
        high2(h2),
        shared(Length(Greater(l1, l2), Lesser(h1, h2), offset)),
        enclosing(Length(Lesser(l1, l2), Greater(h1, h2), offset)),
        shift(((l1 - l2) + (h1 - h2)) * ScalarLike(l1, 0.5)) {}

  // Turns the gradients to the three lengths into those to the four edges.
  TFSO_SHARED_INLINE void Grad(V to_shared, V to_enclosing, V to_shift, V& l1, V& h1, V& l2,
                               V& h2) const {
    const V inner = LengthGrad(shared, to_shared);
    const V outer = LengthGrad(enclosing, to_enclosing);
    const V moved = to_shift * ScalarLike(to_shift, 0.5);
    const V lower = LesserShare(low1, low2) * (inner - outer);
    const V shorter = LesserShare(high1, high2) * (inner - outer);
    l1 = lower - inner + moved;
    l2 = -lower - outer - moved;
    h1 = shorter + outer + moved;
    h2 = inner - shorter - moved;
  }
};

// One pair of boxes. It works out the terms of every kind of overlap, and once it is inlined the
// compiler drops those that kKind does not use.
template <Overlap kKind, class V>
struct Pairing {
  static constexpr bool kDistance = kKind == Overlap::kDiou || kKind == Overlap::kCiou;
  static constexpr double kAspectScale = 4 / (M_PI * M_PI);

  Extents<V> x, y;
  V whole;     // The union's area, or for IoF the first box's.
  V ratio;     // The shared area over `whole`.
  V hull;      // The area of the smallest box around both,
  V diagonal;  // and the square of its diagonal.
  V distance;  // The squared distance between the centres, over `diagonal`.
  V turn;      // The difference of the angles.
  V aspect;    // CIoU's penalty for unlike shapes,
  V weight;    // and the weight that it gets.

  TFSO_SHARED_INLINE Pairing(const Box<V>& a, const Box<V>& b, V offset)
      : x(a.x1, a.x2, b.x1, b.x2, offset), y(a.y1, a.y2, b.y1, b.y2, offset) {
    const V shared = x.shared * y.shared;
    whole = kKind == Overlap::kIof ? a.area : a.area + b.area - shared;
    // Where `whole` is 0, so is `shared`, and this gives 0. A NaN in the first box reaches
    // `negligible`, and one in the second reaches `shared`, so either makes the comparison false.
    const V negligible = kKind == Overlap::kIof ? a.negligible : a.negligible + b.negligible;
    ratio = Select(Le(shared, negligible), ScalarLike(shared, 0), shared / whole);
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

  // The true derivative: CIoU's weight is not held constant. Each `to_x` is the gradient to x, with
  // the hull's sides as width and height.
  TFSO_SHARED_INLINE PairGrad<V> Grad(V grad) const {
    const V zero = ScalarLike(grad, 0);
    const V two = ScalarLike(grad, 2);
    V to_shared = Ratio(kKind == Overlap::kCiou ? grad - grad * weight * weight : grad, whole);
    V to_whole = -to_shared * ratio;
    V to_width = zero;
    V to_height = zero;
    V to_shift = zero;
    V to_turn = zero;
    if (kKind == Overlap::kGiou) {
      const V per_hull = Ratio(grad, hull);
      const V to_hull = -per_hull * Ratio(whole, hull);
      to_whole = to_whole + per_hull;
      to_width = to_hull * y.enclosing;
      to_height = to_hull * x.enclosing;
    }
    if (kDistance) {
      to_shift = -two * Ratio(grad, diagonal);
      to_width = -to_shift * distance * x.enclosing;
      to_height = -to_shift * distance * y.enclosing;
    }
    if (kKind == Overlap::kCiou) {
      to_turn = grad * weight * (weight - two) * turn * ScalarLike(turn, 2 * kAspectScale);
    }
    if (kKind != Overlap::kIof) to_shared = to_shared - to_whole;

    BoxGrad<V> a, b;
    x.Grad(to_shared * y.shared, to_width, kDistance ? to_shift * x.shift : zero, a.x1, a.x2, b.x1,
           b.x2);
    y.Grad(to_shared * x.shared, to_height, kDistance ? to_shift * y.shift : zero, a.y1, a.y2, b.y1,
           b.y2);
    a.area = to_whole;
    b.area = kKind == Overlap::kIof ? zero : to_whole;
    a.angle = to_turn;
    b.angle = -to_turn;
    return {a, b};
  }
};

}  // namespace boxes
}  // namespace tfso
