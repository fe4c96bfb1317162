#include "cc/core/boxes/nms.h"
#include "cc/ops/op.h"

namespace tfso::ops {
namespace {

struct NmsOp {
  template <class Device>
  void Run(Call& call, Device& device) const {
    const Floats boxes = call.FloatInput("boxes");
    const bool is_batch = boxes.rank() == 3;
    const int64_t columns = is_batch || boxes.rank() == 2 ? boxes.shape[-1] : 0;
    TFSO_REQUIRE(columns == 4 || columns == 5 || columns == 7,
                 "`boxes` must have shape [boxes, C] or [batch, boxes, C], where C is 4, 5 or 7, "
                 "but has ",
                 boxes.shape.Text(), ".");
    const int64_t batch = is_batch ? boxes.shape[0] : 1;
    const int64_t count = boxes.shape[-2];
    TFSO_REQUIRE(count <= INT32_MAX, "A sample may have at most 2^31 - 1 `boxes`, but has ", count,
                 ".");
    const auto shape_of = [&](int64_t width) {
      return is_batch ? Shape{batch, width} : Shape{width};
    };
    const auto scores = call.Input<double>("scores");
    RequireShape(scores, "scores", shape_of(count), "the boxes");
    const auto classes = call.Optional<int64_t>("classes");
    if (classes) RequireShape(*classes, "classes", shape_of(count), "the boxes");

    const double iou_threshold = Scalar(call.Input<double>("iou_threshold"));
    TFSO_REQUIRE(iou_threshold >= 0 && iou_threshold <= 1,
                 "`iou_threshold` must be from 0 to 1, but is ", iou_threshold, ".");
    const auto least_score = call.Optional<double>("score_threshold");
    const double score_threshold = least_score ? Scalar(*least_score) : 0;
    TFSO_REQUIRE(!std::isnan(score_threshold), "`score_threshold` must be a number, but is NaN.");
    const auto most = call.Optional<int64_t>("max_output");
    const int64_t max_output = most ? Scalar(*most) : count;
    TFSO_REQUIRE(max_output >= 0, "`max_output` must be at least 0, but is ", max_output, ".");

    const auto allocate = [&](int64_t width) { return call.Output<int64_t>(0, shape_of(width)); };
    if (boxes.count() == 0 || max_output == 0) {
      allocate(0);
      return;
    }
    const NmsProblem problem{batch,
                             count,
                             {{boxes.dtype, boxes.data()}, int(columns)},
                             scores.data(),
                             classes ? classes->data() : nullptr,
                             iou_threshold,
                             least_score.has_value(),
                             score_threshold,
                             Min(max_output, count)};
    Nms(device, problem, allocate);
  }
};

const Registration<NmsOp> kNms("Nms");

}  // namespace
}  // namespace tfso::ops
