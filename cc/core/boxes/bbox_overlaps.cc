#include "cc/core/boxes/bbox_overlaps.h"

namespace tfso {

Overlap OverlapNamed(const std::string& mode) {
  return ChoiceNamed<Overlap>("mode", mode,
                              {{"iou", Overlap::kIou},
                               {"iof", Overlap::kIof},
                               {"giou", Overlap::kGiou},
                               {"diou", Overlap::kDiou},
                               {"ciou", Overlap::kCiou}});
}

}  // namespace tfso
