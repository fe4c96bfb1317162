// The Lovász-softmax loss, and its slope with respect to each probability.
//
// For one class, the points are taken as wrong one after another, the worst first and the earlier
// of two equal ones first. Each is charged its error times the IoU that it costs. The loss is the
// mean of these sums over the classes that some point has.
//
// Take the labels 0, 0, 1 and the probabilities 0.9, 0.4, 0.2 of class 0. The errors in order are
// 0.6, 0.2 and 0.1, and cost 1/2, 1/6 and 1/3 of the IoU. That class's sum is 0.367.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

struct LovaszArgs {
  DType dtype;  // float32 or float64.
  int64_t points, classes;
  const void* probabilities;  // [points, classes]
  const int64_t* labels;      // [points]
  const void* weights;        // [points]. A point of weight 0 is left out, whatever it holds.
  void* loss;                 // One value.
  void* slopes;               // [points, classes]
};

// Neither `points` nor `classes` is 0, and their product is below 2^31.
TFSO_KERNEL(void Lovasz(Device& device, const LovaszArgs& args));

template <class Real>
TFSO_SHARED Real LovaszError(Real probability, bool has_class) {
  return has_class ? 1 - probability : probability + 0;  // Adding 0 turns -0 into 0.
}

template <class Real>
using ErrorKey = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

// Keys rise as errors fall. Applied to a key's bits, it gives the error's back.
template <class Key>
TFSO_SHARED Key ReversedOrder(Key bits) {
  constexpr Key kMagnitude = ~Key{0} >> 1;
  return bits > kMagnitude ? bits : bits ^ kMagnitude;
}

template <class Real>
TFSO_SHARED ErrorKey<Real> KeyOfError(Real error) {
  ErrorKey<Real> bits;
  memcpy(&bits, &error, sizeof bits);
  return ReversedOrder(bits);
}

template <class Real>
TFSO_SHARED Real ErrorOfKey(ErrorKey<Real> key) {
  const ErrorKey<Real> bits = ReversedOrder(key);
  Real error;
  memcpy(&error, &bits, sizeof bits);
  return error;
}

// The weight of the points that have been taken as wrong so far.
struct WrongWeight {
  double of_class, of_others;

  TFSO_SHARED void Add(double weight, bool has_class) {
    of_class += has_class ? weight : 0;
    of_others += has_class ? 0 : weight;
  }

  // Adds a point, and returns the IoU that this costs. One of the class shrinks the intersection,
  // and any other widens the union. Subtracting one IoU from the next would lose most digits.
  TFSO_SHARED double Take(double weight, bool has_class, double weight_of_class) {
    const double union_before = weight_of_class + of_others;
    const double factor = has_class ? union_before : weight_of_class - of_class;
    Add(weight, has_class);
    return weight * factor / (union_before * (weight_of_class + of_others));
  }
};

}  // namespace tfso
