from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops.catalogue.entry import GRADIENT_ONLY, Entry
from tf_sparse_ops.catalogue.inputs import Inputs


def overlaps_of_all_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "giou")


def overlaps_of_aligned_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "iou", aligned=True, offset=1)


OVERLAPS = [overlaps_of_all_pairs, overlaps_of_aligned_pairs]

ENTRIES = [
    Entry("BboxOverlaps", OVERLAPS),
    Entry("BboxOverlapsGrad", OVERLAPS, not_portable=GRADIENT_ONLY),
]
