// Reading one cloud, a padded batch or a ragged batch.
#pragma once

#include <algorithm>

#include "cc/core/points/clouds.h"
#include "cc/ops/op.h"

namespace tfso::ops {

struct Batch {
  SampleRows rows;
  const int64_t* host_splits;  // What `rows.splits` is a copy of, or null.
  bool is_batch;               // Otherwise it is one cloud.
};

// The rows of `tensor`. With `splits_name`, they lie along its first axis and that input cuts them
// into samples. Otherwise `is_padded` says that the first two axes are the samples and their rows.
template <class Device>
Batch ReadBatch(const Call& call, Device& device, const Tensor& tensor, const char* splits_name,
                bool is_padded) {
  const auto splits = call.Optional<int64_t>(splits_name);
  const int64_t first = tensor.rank() > 0 ? tensor.shape[0] : 1;
  if (!splits && !is_padded) return {{first, 1, nullptr}, nullptr, false};
  if (!splits) {
    const int64_t each = tensor.rank() > 1 ? tensor.shape[1] : 1;
    TFSO_REQUIRE(each == 0 || first <= INT64_MAX / each, "`", tensor.name, "` has too many rows.");
    return {{first * each, first, nullptr}, nullptr, true};
  }
  const int64_t* values = splits->data();
  const int64_t count = splits->count();
  TFSO_REQUIRE(splits->rank() == 1 && count > 0 && values[0] == 0 && values[count - 1] == first &&
                   std::is_sorted(values, values + count),
               "`", splits_name, "` must rise from 0 to the ", first, " rows of `", tensor.name,
               "`.");
  return {{first, count - 1, device.Upload(values, count)}, values, true};
}

// Points or features, whose last axis holds a point's values.
template <class Device>
Batch ReadPointRows(const Call& call, Device& device, const Tensor& tensor,
                    const char* splits_name) {
  const bool is_padded = tensor.rank() == 3 && !call.Optional(splits_name);
  if (!is_padded)
    RequireRank(tensor, tensor.name, 2, "[points, values] or [batch, points, values]");
  const Batch batch = ReadBatch(call, device, tensor, splits_name, is_padded);
  TFSO_REQUIRE(batch.rows.count < INT32_MAX, "`", tensor.name,
               "` must have fewer than 2^31 - 1 points, but has shape ", tensor.shape.Text(), ".");
  return batch;
}

inline Clouds CloudsOf(const Tensor& points, const Batch& batch) {
  TFSO_REQUIRE(points.shape[-1] > 0, "`", points.name,
               "` must have at least one axis, but has shape ", points.shape.Text(), ".");
  return {batch.rows, points.shape[-1], IsWide<float, double>(points), Floats(points).data()};
}

inline void RequireSameSamples(const Batch& first, const char* first_name, const Batch& second,
                               const char* second_name) {
  TFSO_REQUIRE(first.is_batch == second.is_batch, "`", first_name, "` and `", second_name,
               "` must both be batches, or both be single clouds.");
  TFSO_REQUIRE(first.rows.samples == second.rows.samples, "`", second_name, "` must have the ",
               first.rows.samples, " samples of `", first_name, "`, but has ", second.rows.samples,
               ".");
}

}  // namespace tfso::ops
