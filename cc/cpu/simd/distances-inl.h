// Squared distances, in the order of sums that cc/core/points/neighbors.h lays down.

using Doubles = Vector<double>;
constexpr int kDoubles = kLanes<double>;

TFSO_INLINE Doubles Larger(Doubles a, Doubles b) { return a > b ? a : b; }
TFSO_INLINE Doubles Smaller(Doubles a, Doubles b) { return a < b ? a : b; }

TFSO_INLINE Doubles SquaredLength(Doubles x, Doubles y, Doubles z) { return x * x + y * y + z * z; }

// How far `value` lies outside an interval.
TFSO_INLINE Doubles Gap(Doubles value, Doubles low, Doubles high) {
  return Larger(Larger(low - value, value - high), Doubles{});
}
