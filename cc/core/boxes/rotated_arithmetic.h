// The overlap of two rotated boxes and its gradient, written once for the CPU, the GPU and XLA.
//
// `V` is double or xla::XlaOp. Nothing branches on a value, so loops over these vectorise.
//
// The usual method lists the corners of the shared polygon, and goes wrong where edges are
// collinear, since it must then decide whether they cross. This one decides nothing. In the frame
// of one box, it clamps the outline of the other into that box, and takes the area inside the
// clamped outline. That is continuous in the inputs, so a rounding error stays a rounding error.
#pragma once

#include "cc/core/boxes/box_arithmetic.h"

namespace tfso {

enum class RotatedOverlap { kIou, kIof, kDiou };

// The numbers that describe a box, or the gradient to them. A footprint has z = 0 and dz = 1.
template <class V>
struct BoxNumbers {
  V x, y, z, dx, dy, dz, yaw;
};

// A box with what is worked out once for it, however many pairs it is in.
template <class V>
struct RotatedBox {
  V x, y, z;                 // `x` is NaN if any of the box's numbers is not finite.
  V half_x, half_y, half_z;  // Half of its sizes, along its own axes.
  V yaw, cos, sin;
};
constexpr int kRotatedBoxFields = 9;

namespace boxes {

template <class V>
TFSO_SHARED_INLINE IfNumber<V> Cos(V angle) {
  return std::cos(angle);
}
template <class V>
TFSO_SHARED_INLINE IfNumber<V> Sin(V angle) {
  return std::sin(angle);
}
template <class V>
TFSO_SHARED_INLINE V SignOf(V a) {
  const V zero = ScalarLike(a, 0);
  return Select(Lt(a, zero), ScalarLike(a, -1), Select(Lt(zero, a), ScalarLike(a, 1), zero));
}
// NaN gives `low`.
template <class V>
TFSO_SHARED_INLINE V Clamped(V a, V low, V high) {
  return Lesser(Greater(a, low), high);
}

template <class V>
TFSO_SHARED_INLINE RotatedBox<V> MeasureRotated(const BoxNumbers<V>& box) {
  const V zero = ScalarLike(box.x, 0);
  const V half = ScalarLike(box.x, 0.5);
  const V magnitudes =
      Abs(box.x) + Abs(box.y) + Abs(box.z) + Abs(box.dx) + Abs(box.dy) + Abs(box.dz) + Abs(box.yaw);
  return {Select(Lt(magnitudes, ScalarLike(zero, INFINITY)), box.x, ScalarLike(zero, NAN)),
          box.y,
          box.z,
          Greater(box.dx, zero) * half,
          Greater(box.dy, zero) * half,
          Greater(box.dz, zero) * half,
          box.yaw,
          Cos(box.yaw),
          Sin(box.yaw)};
}

template <class V>
TFSO_SHARED_INLINE V AreaOf(const RotatedBox<V>& box) {
  return box.half_x * box.half_y * ScalarLike(box.x, 4);
}

// How far a box reaches from its centre, along the axes of a frame in which it is turned by an
// angle with this cosine and sine.
template <class V>
struct Reach {
  V x, y;

  TFSO_SHARED_INLINE Reach(const RotatedBox<V>& box, V cos, V sin)
      : x(Abs(cos) * box.half_x + Abs(sin) * box.half_y),
        y(Abs(sin) * box.half_x + Abs(cos) * box.half_y) {}
};

// Where a box is, and how it is turned, in the frame of another.
template <class V>
struct Pose {
  V x, y, cos, sin;

  TFSO_SHARED_INLINE Pose(const RotatedBox<V>& box, const RotatedBox<V>& frame) {
    // Subtracting first keeps the precision at map coordinates.
    const V east = box.x - frame.x;
    const V north = box.y - frame.y;
    x = east * frame.cos + north * frame.sin;
    y = north * frame.cos - east * frame.sin;
    // Boxes with one yaw are exactly parallel, however the products round.
    const auto is_parallel = Eq(box.yaw, frame.yaw);
    cos = Select(is_parallel, ScalarLike(x, 1), box.cos * frame.cos + box.sin * frame.sin);
    sin = Select(is_parallel, ScalarLike(x, 0), box.sin * frame.cos - box.cos * frame.sin);
  }
};

// The mean of a number that moves evenly from `from` to `to`, and is clamped to [-limit, limit].
// As a weighted mean of three values, it stays among them however small the weights are.
template <class V>
TFSO_SHARED_INLINE V MeanClamped(V from, V to, V limit) {
  const V low = Lesser(from, to);
  const V high = Greater(from, to);
  const V first = Clamped(low, -limit, limit);
  const V last = Clamped(high, -limit, limit);
  const V below = Lesser(high, -limit) - Lesser(low, -limit);
  const V above = Greater(high, limit) - Greater(low, limit);
  const V inside = last - first;
  const V weights = below + inside + above;
  const V total = (above - below) * limit + inside * (first + last) * ScalarLike(low, 0.5);
  return Select(Eq(weights, ScalarLike(low, 0)), first, total / weights);
}

// The integral of x dy along the edge from (x, y) to (next_x, next_y), clamped into `frame`. The
// four edges' integrals add up to the shared area, by Green's theorem.
template <class V>
TFSO_SHARED_INLINE V EdgeIntegral(const RotatedBox<V>& frame, V x, V y, V next_x, V next_y) {
  const V zero = ScalarLike(x, 0);
  const V one = ScalarLike(x, 1);
  const V enters = Clamped(y, -frame.half_y, frame.half_y);
  const V leaves = Clamped(next_y, -frame.half_y, frame.half_y);
  const V per_rise = Ratio(one, next_y - y);
  const V x_entering = x + (next_x - x) * Clamped((enters - y) * per_rise, zero, one);
  const V x_leaving = x + (next_x - x) * Clamped((leaves - y) * per_rise, zero, one);
  return (leaves - enters) * MeanClamped(x_entering, x_leaving, frame.half_x);
}

// The width of the widest gap between two footprints along any of their axes, which is below 0 if
// they overlap.
template <class V>
TFSO_SHARED_INLINE V Gap(const RotatedBox<V>& frame, const RotatedBox<V>& box, const Pose<V>& at) {
  const Reach<V> of_box(box, at.cos, at.sin);
  const Reach<V> of_frame(frame, at.cos, at.sin);
  const V along = Abs(at.x * at.cos + at.y * at.sin) - (of_frame.x + box.half_x);
  const V across = Abs(at.y * at.cos - at.x * at.sin) - (of_frame.y + box.half_y);
  return Greater(Greater(Abs(at.x) - (of_box.x + frame.half_x), along),
                 Greater(Abs(at.y) - (of_box.y + frame.half_y), across));
}

// Exactly 0 for footprints that are apart, and never more than either one's area.
template <class V>
TFSO_SHARED_INLINE V SharedArea(const RotatedBox<V>& frame, const RotatedBox<V>& box) {
  const Pose<V> at(box, frame);
  // From the centre to the front left corner, and to the front right one.
  const V left_x = at.cos * box.half_x - at.sin * box.half_y;
  const V left_y = at.sin * box.half_x + at.cos * box.half_y;
  const V right_x = at.cos * box.half_x + at.sin * box.half_y;
  const V right_y = at.sin * box.half_x - at.cos * box.half_y;
  const V x[] = {at.x + right_x, at.x + left_x, at.x - right_x, at.x - left_x};
  const V y[] = {at.y + right_y, at.y + left_y, at.y - right_y, at.y - left_y};
  const V area =
      (EdgeIntegral(frame, x[0], y[0], x[1], y[1]) + EdgeIntegral(frame, x[2], y[2], x[3], y[3])) +
      (EdgeIntegral(frame, x[1], y[1], x[2], y[2]) + EdgeIntegral(frame, x[3], y[3], x[0], y[0]));
  const V zero = ScalarLike(area, 0);
  const V limited = Clamped(area, zero, Lesser(AreaOf(frame), AreaOf(box)));
  return Select(Lt(Gap(frame, box, at), zero), limited, zero);
}

// The part of an edge that lies inside a box, in that box's frame. Moving the edge outward adds to
// the shared area in proportion to the length of that part.
template <class V>
struct EdgeInside {
  V low, high;  // From the edge's middle, counterclockwise.
  V share;      // A half if it lies on an edge of the box, as in LesserShare.

  // The edge's middle is `distance` from `centre`, along the outward normal (cos, sin).
  TFSO_SHARED_INLINE EdgeInside(const RotatedBox<V>& frame, const Pose<V>& centre, V cos, V sin,
                                V distance, V half_length)
      : low(-half_length), high(half_length), share(ScalarLike(cos, 1)) {
    Cut(centre.x + cos * distance, -sin, frame.half_x);
    Cut(centre.y + sin * distance, cos, frame.half_y);
  }

  TFSO_SHARED_INLINE V length() const { return Length(low, high, ScalarLike(low, 0)) * share; }
  // What turning its own box counterclockwise adds.
  TFSO_SHARED_INLINE V turning() const { return length() * (low + high) * ScalarLike(low, -0.5); }

 private:
  // Keeps the part where `middle + slope * position` is within [-limit, limit].
  TFSO_SHARED_INLINE void Cut(V middle, V slope, V limit) {
    const auto is_level = Eq(slope, ScalarLike(slope, 0));
    const V one_end = (-limit - middle) / slope;
    const V other_end = (limit - middle) / slope;
    const V start = Clamped(Lesser(one_end, other_end), low, high);
    const V end = Clamped(Greater(one_end, other_end), low, high);
    low = Select(is_level, low, start);
    high = Select(is_level, high, end);
    share = Select(is_level, share * LesserShare(Abs(middle), limit), share);
  }
};

// One pair of boxes. It works out the terms of every kind of overlap, and once it is inlined the
// compiler drops those that kKind does not use.
template <RotatedOverlap kKind, class V>
struct RotatedPairing {
  const RotatedBox<V> first, second;
  const V has_height;  // 1 for volumes, and 0 for footprints.
  V area, height;      // That both share.
  V whole;             // The union's volume, or for IoF the first box's.
  V ratio;             // The shared volume over `whole`.
  V diagonal;          // Squared, of the smallest axis-aligned box around both.
  V distance;          // The squared distance between the centres, over `diagonal`.

  TFSO_SHARED_INLINE RotatedPairing(const RotatedBox<V>& a, const RotatedBox<V>& b, V has_height)
      : first(a), second(b), has_height(has_height), area(SharedArea(a, b)) {
    const Spans spans(a, b);
    const V two = ScalarLike(area, 2);
    height = Lesser(spans.z.shared, Lesser(a.half_z, b.half_z) * two);
    const V shared = area * height;
    whole = AreaOf(a) * (a.half_z * two);
    if (kKind != RotatedOverlap::kIof) whole = whole + (AreaOf(b) * (b.half_z * two) - shared);
    ratio = Ratio(shared, whole);
    diagonal = Squared(spans.x.enclosing, spans.y.enclosing, spans.z.enclosing * has_height);
    distance = Ratio(Squared(spans.x.shift, spans.y.shift, spans.z.shift), diagonal);
  }

  TFSO_SHARED_INLINE V Value() const {
    const V value = kKind == RotatedOverlap::kDiou ? ratio - distance : ratio;
    return IfFinite(value, ScalarLike(value, NAN));
  }

  // The gradient to the first box (side 0) or the second.
  TFSO_SHARED_INLINE BoxNumbers<V> Grad(int side, V grad) const {
    const RotatedBox<V> own = side == 0 ? first : second;
    const RotatedBox<V> other = side == 0 ? second : first;
    const V zero = ScalarLike(area, 0);
    const V half = ScalarLike(area, 0.5);
    const V two = ScalarLike(area, 2);
    const V per_whole = Ratio(grad, whole);
    const V to_whole = -per_whole * ratio;
    const V to_shared = kKind == RotatedOverlap::kIof ? per_whole : per_whole - to_whole;
    const V to_volume = kKind == RotatedOverlap::kIof && side == 1 ? zero : to_whole;
    const V to_shift = kKind == RotatedOverlap::kDiou ? -two * Ratio(grad, diagonal) : zero;

    const Spans spans(own, other);
    const SpanGrad x(spans.x, zero, to_shift, -to_shift * distance);
    const SpanGrad y(spans.y, zero, to_shift, -to_shift * distance);
    const SpanGrad z(spans.z, to_shared * area, to_shift, -to_shift * distance * has_height);
    const V cos_by_yaw = -SignOf(own.cos) * own.sin;  // The derivatives of |cos| and |sin|.
    const V sin_by_yaw = SignOf(own.sin) * own.cos;
    const V to_half_x = x.to_reach * Abs(own.cos) + y.to_reach * Abs(own.sin);
    const V to_half_y = x.to_reach * Abs(own.sin) + y.to_reach * Abs(own.cos);
    const V to_yaw = x.to_reach * (cos_by_yaw * own.half_x + sin_by_yaw * own.half_y) +
                     y.to_reach * (sin_by_yaw * own.half_x + cos_by_yaw * own.half_y);

    const Pose<V> at(own, other);
    const EdgeInside<V> front(other, at, at.cos, at.sin, own.half_x, own.half_y);
    const EdgeInside<V> left(other, at, -at.sin, at.cos, own.half_y, own.half_x);
    const EdgeInside<V> back(other, at, -at.cos, -at.sin, own.half_x, own.half_y);
    const EdgeInside<V> right(other, at, at.sin, -at.cos, own.half_y, own.half_x);
    const V to_area = LengthGrad(area, to_shared * height);
    const V forward = to_area * (front.length() - back.length());
    const V leftward = to_area * (left.length() - right.length());
    const V turning = (front.turning() + back.turning()) + (left.turning() + right.turning());

    const V to_base = to_volume * own.half_z * two;  // To its own footprint's area.
    const V to_dx = (to_half_x + to_area * (front.length() + back.length())) * half +
                    to_base * own.half_y * two;
    const V to_dy = (to_half_y + to_area * (left.length() + right.length())) * half +
                    to_base * own.half_x * two;
    const V to_dz = z.to_reach * half + to_volume * AreaOf(own);
    return {IfFinite(x.to_centre + forward * own.cos - leftward * own.sin, zero),
            IfFinite(y.to_centre + forward * own.sin + leftward * own.cos, zero),
            IfFinite(z.to_centre, zero),
            IfFinite(LengthGrad(own.half_x, to_dx), zero),
            IfFinite(LengthGrad(own.half_y, to_dy), zero),
            IfFinite(LengthGrad(own.half_z, to_dz), zero),
            IfFinite(to_yaw + to_area * turning, zero)};
  }

 private:
  // Two boxes along the world's axes, measured from the centre of `a`.
  struct Spans {
    Extents<V> x, y, z;

    TFSO_SHARED_INLINE Spans(const RotatedBox<V>& a, const RotatedBox<V>& b)
        : x(Along(Reach<V>(a, a.cos, a.sin).x, b.x - a.x, Reach<V>(b, b.cos, b.sin).x)),
          y(Along(Reach<V>(a, a.cos, a.sin).y, b.y - a.y, Reach<V>(b, b.cos, b.sin).y)),
          z(Along(a.half_z, b.z - a.z, b.half_z)) {}

    TFSO_SHARED_INLINE static Extents<V> Along(V reach, V centre, V other_reach) {
      return {-reach, reach, centre - other_reach, centre + other_reach, ScalarLike(reach, 0)};
    }
  };

  // The gradient to the first box of a span. `per_shift` and `per_enclosing` are the gradients to
  // half the squares of those lengths.
  struct SpanGrad {
    V to_centre, to_reach;

    TFSO_SHARED_INLINE SpanGrad(const Extents<V>& span, V to_shared, V per_shift, V per_enclosing) {
      V low, high, other_low, other_high;
      span.Grad(to_shared, per_enclosing * span.enclosing, per_shift * span.shift, low, high,
                other_low, other_high);
      to_centre = low + high;
      to_reach = high - low;
    }
  };

  TFSO_SHARED_INLINE static V Squared(V x, V y, V z) { return x * x + y * y + z * z; }

  TFSO_SHARED_INLINE V IfFinite(V value, V otherwise) const {
    return Select(Le(Abs(first.x - second.x), ScalarLike(value, INFINITY)), value, otherwise);
  }
};

}  // namespace boxes

// Calls `body` with `kind` as a compile-time constant.
template <class Body>
inline __attribute__((always_inline)) void WithRotatedOverlap(RotatedOverlap kind, Body&& body) {
  switch (kind) {
    case RotatedOverlap::kIou:
      return body(std::integral_constant<RotatedOverlap, RotatedOverlap::kIou>{});
    case RotatedOverlap::kIof:
      return body(std::integral_constant<RotatedOverlap, RotatedOverlap::kIof>{});
    case RotatedOverlap::kDiou:
      return body(std::integral_constant<RotatedOverlap, RotatedOverlap::kDiou>{});
  }
  RefuseUnknown("mode", int(kind));
}

}  // namespace tfso
