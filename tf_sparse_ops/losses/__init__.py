"""Losses for segmentation and for boxes."""

from tf_sparse_ops.losses.box_overlap import BoxOverlap
from tf_sparse_ops.losses.lovasz import LovaszSoftmax

__all__ = ["BoxOverlap", "LovaszSoftmax"]
