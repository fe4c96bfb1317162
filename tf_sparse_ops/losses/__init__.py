"""Losses for segmentation."""

from tf_sparse_ops.losses.lovasz import LovaszSoftmax

__all__ = ["LovaszSoftmax"]
