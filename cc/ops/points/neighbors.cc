#include "cc/core/points/neighbors.h"

#include <cfloat>

#include "cc/core/exact_floats.h"
#include "cc/ops/points/clouds.h"

namespace tfso::ops {
namespace {

// The largest square whose root is within the radius. A distance that the op has returned in
// float64 therefore counts when it is given back as the radius.
double LargestSquareWithin(double radius) {
  if (radius == INFINITY) return radius;
  const ExactFloats exact;  // As in the kernels.
  // Being volatile, it is not worked on before the mode is set, or after that ends.
  volatile double square = radius;
  square = std::min(square * square, DBL_MAX);
  while (std::sqrt(square) > radius) square = std::nextafter(double(square), 0.0);
  while (square < DBL_MAX && std::sqrt(std::nextafter(double(square), DBL_MAX)) <= radius) {
    square = std::nextafter(double(square), DBL_MAX);
  }
  return square;
}

bool HaveSameRows(const Batch& first, const Batch& second) {
  if (first.rows.count != second.rows.count) return false;
  if (!first.host_splits || !second.host_splits) return first.host_splits == second.host_splits;
  return std::equal(first.host_splits, first.host_splits + first.rows.samples, second.host_splits);
}

class NearestNeighborsOp {
 public:
  explicit NearestNeighborsOp(const Attributes& attributes) : k_(attributes.IntAtLeast("k", 1)) {
    TFSO_REQUIRE(k_ <= kMostNeighbors, "`k` must be at most ", kMostNeighbors, ", but is ", k_,
                 ".");
  }

  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats points = call.FloatInput("points");
    const Floats queries = call.FloatInput("queries", points.dtype);
    const double radius = Scalar(call.Input<double>("radius"));
    const Batch point_rows = ReadPointRows(call, device, points, "point_splits");
    const Batch query_rows = ReadPointRows(call, device, queries, "query_splits");
    RequireSameSamples(point_rows, "points", query_rows, "queries");
    TFSO_REQUIRE(queries.shape[-1] == points.shape[-1], "`queries` must have the ",
                 points.shape[-1], " axes of `points`, but has shape ", queries.shape.Text(), ".");
    TFSO_REQUIRE(radius >= 0, "`radius` must be at least 0, but is ", radius, ".");

    const Shape shape = queries.rank() == 3 ? Shape{queries.shape[0], queries.shape[1], k_}
                                            : Shape{queries.shape[0], k_};
    const NeighborsArgs args{
        CloudsOf(points, point_rows),
        CloudsOf(queries, query_rows),
        points.data() == queries.data() && HaveSameRows(point_rows, query_rows),
        k_,
        LargestSquareWithin(radius),
        call.Output<int64_t>(0, shape),
        call.FloatOutput(1, points.dtype, shape)};
    if (args.queries.count > 0) NearestNeighbors(device, args);
  }

 private:
  const int64_t k_;
};

const Registration<NearestNeighborsOp> kNearestNeighbors("NearestNeighbors");

}  // namespace
}  // namespace tfso::ops
