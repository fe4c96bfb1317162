"""Keras layers. Settings go to the constructor, and tensors and grids to the call."""

from tf_sparse_ops.layers.arrays.concat import Concat, Unpack
from tf_sparse_ops.layers.base import GridInput
from tf_sparse_ops.layers.boxes.bbox_overlaps import BboxOverlaps
from tf_sparse_ops.layers.boxes.nms import NMS
from tf_sparse_ops.layers.boxes.points_in_boxes import PointsInBoxes
from tf_sparse_ops.layers.boxes.rotated_overlaps import RotatedOverlaps
from tf_sparse_ops.layers.grids.algebra import Add, Append, Coarsen, Match, Prune
from tf_sparse_ops.layers.grids.attention import PatchAttention
from tf_sparse_ops.layers.grids.batch_norm import BatchNormalization
from tf_sparse_ops.layers.grids.curves import CurveCodes
from tf_sparse_ops.layers.grids.dense import FromDense, FromSparseTensor, ToDense, ToSparseTensor
from tf_sparse_ops.layers.grids.global_pool import Broadcast, GlobalPool
from tf_sparse_ops.layers.grids.group_norm import GroupNormalization
from tf_sparse_ops.layers.grids.layer_norm import LayerNormalization
from tf_sparse_ops.layers.grids.linear import Linear
from tf_sparse_ops.layers.grids.pointwise import Pointwise
from tf_sparse_ops.layers.grids.pool import AvgPool, MaxPool, Unpool
from tf_sparse_ops.layers.grids.random_strides import RandomizedStrideConv, RandomizedStrideMaxPool
from tf_sparse_ops.layers.grids.sparse_conv import (
    PermutohedralConv,
    SparseConv,
    SparseConvTranspose,
    SubmanifoldConv,
)
from tf_sparse_ops.layers.points.features import ToPoints
from tf_sparse_ops.layers.points.interpolate import Interpolate, Lookup
from tf_sparse_ops.layers.points.mask_padding import MaskPadding
from tf_sparse_ops.layers.points.neighbors import KNN, FarthestPoints, GatherPoints
from tf_sparse_ops.layers.points.set_abstraction import SetAbstraction
from tf_sparse_ops.layers.points.voxelize import FromCoords, Voxelize

__all__ = [
    "KNN",
    "NMS",
    "Add",
    "Append",
    "AvgPool",
    "BatchNormalization",
    "BboxOverlaps",
    "Broadcast",
    "Coarsen",
    "Concat",
    "CurveCodes",
    "FarthestPoints",
    "FromCoords",
    "FromDense",
    "FromSparseTensor",
    "GatherPoints",
    "GlobalPool",
    "GridInput",
    "GroupNormalization",
    "Interpolate",
    "LayerNormalization",
    "Linear",
    "Lookup",
    "MaskPadding",
    "Match",
    "MaxPool",
    "PatchAttention",
    "PermutohedralConv",
    "PointsInBoxes",
    "Pointwise",
    "Prune",
    "RandomizedStrideConv",
    "RandomizedStrideMaxPool",
    "RotatedOverlaps",
    "SetAbstraction",
    "SparseConv",
    "SparseConvTranspose",
    "SubmanifoldConv",
    "ToDense",
    "ToPoints",
    "ToSparseTensor",
    "Unpack",
    "Unpool",
    "Voxelize",
]
