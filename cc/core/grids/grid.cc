#include "cc/core/grids/grid.h"

#include <algorithm>

namespace tfso {
namespace {

std::string Describe(const int64_t* row, int ndim) {
  return Message("position ", Tuple(row + 1, ndim), " of sample ", row[0]);
}

std::string WhyOutside(const int64_t* row, const GridShape& shape) {
  if (row[0] < 0 || row[0] >= shape.batch) {
    return Message("has sample index ", row[0],
                   ", but it must be at least 0 and below the batch size ", shape.batch);
  }
  int axis = 0;
  while (row[1 + axis] >= shape.Lowest(axis) && row[1 + axis] <= shape.Highest(axis)) ++axis;
  if (shape.extent[axis] == kUnbounded) {
    return Message("has ", Describe(row, shape.ndim), ", but positions must be within int32");
  }
  return Message("has ", Describe(row, shape.ndim), ", which is outside `shape`: axis ", axis,
                 " has extent ", shape.extent[axis]);
}

}  // namespace

void RefuseOutside(const char* name, int64_t row, const int64_t* values, const GridShape& shape) {
  Refuse("`", name, "` row ", row, " ", WhyOutside(values, shape), ".");
}

void RefuseGridRow(const char* name, int64_t row, const int64_t* values, const int64_t* above,
                   const GridShape& shape) {
  std::string fault;
  if (!shape.Holds(values)) {
    fault = WhyOutside(values, shape);
  } else if (std::equal(values, values + 1 + shape.ndim, above)) {
    fault =
        Message("is a duplicate of ", Describe(values, shape.ndim), ", but rows must be unique");
  } else {
    fault = Message("has ", Describe(values, shape.ndim), " after ", Describe(above, shape.ndim),
                    ", but rows must be sorted");
  }
  Refuse("`", name, "` row ", row, " ", fault, ". Make grids with `tso.from_coords`.");
}

void RefuseUnequalSites(int64_t row, const int64_t* first, const int64_t* other, int ndim) {
  Refuse("The grids must have the same sites, but `coords` row ", row, " is ",
         Describe(first, ndim), " in one and ", Describe(other, ndim), " in another.");
}

void RequireSiteCount(int64_t count) {
  TFSO_REQUIRE(count <= kMaxSites, "A grid must have fewer than 2^31 sites, but this one has ",
               count, ".");
}

}  // namespace tfso
