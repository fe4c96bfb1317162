"""Losses for segmentation, for boxes and for clouds."""

from tf_sparse_ops.losses.box_overlap import BoxOverlap
from tf_sparse_ops.losses.chamfer import Chamfer
from tf_sparse_ops.losses.lovasz import LovaszSoftmax

__all__ = ["BoxOverlap", "Chamfer", "LovaszSoftmax"]
