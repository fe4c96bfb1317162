"""Sparse convolution for TensorFlow and Keras. Importing registers every op and gradient."""

from tf_sparse_ops import _keras_hooks, augment, box_forms, io, layers, losses, metrics, models
from tf_sparse_ops._deploy.int8.quantize import quantize
from tf_sparse_ops._deploy.onnx.export import export_onnx
from tf_sparse_ops._deploy.portable.export import export_portable
from tf_sparse_ops._deploy.tiles.predict import predict_tiled
from tf_sparse_ops._deploy.tiles.receptive_field import receptive_field
from tf_sparse_ops._loops.batch import batch
from tf_sparse_ops._ops.arrays.concat import concat, unpack
from tf_sparse_ops._ops.boxes.bbox_overlaps import bbox_overlaps
from tf_sparse_ops._ops.boxes.nms import nms
from tf_sparse_ops._ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops._ops.grids.algebra import add, append, match, prune
from tf_sparse_ops._ops.grids.curves import curve_codes
from tf_sparse_ops._ops.grids.dense import (
    from_dense,
    from_sparse_tensor,
    to_dense,
    to_sparse_tensor,
)
from tf_sparse_ops._ops.grids.global_pool import broadcast, global_pool
from tf_sparse_ops._ops.grids.grid import SparseGrid
from tf_sparse_ops._ops.grids.pool import avg_pool, max_pool, unpool
from tf_sparse_ops._ops.grids.pyramid import build_pyramid, coarsen
from tf_sparse_ops._ops.grids.random_strides import random_starts
from tf_sparse_ops._ops.grids.sparse_conv import (
    conv,
    conv_transpose,
    permutohedral_conv,
    submanifold_conv,
)
from tf_sparse_ops._ops.plumbing.buffer_pool import clear_buffer_pool, limit_buffer_pool
from tf_sparse_ops._ops.plumbing.cache import clear_table_cache, limit_table_cache
from tf_sparse_ops._ops.plumbing.library import build_info, library_path
from tf_sparse_ops._ops.points.farthest_points import farthest_points
from tf_sparse_ops._ops.points.features import to_points
from tf_sparse_ops._ops.points.gather_points import gather_points
from tf_sparse_ops._ops.points.interpolate import interpolate
from tf_sparse_ops._ops.points.lookup import lookup
from tf_sparse_ops._ops.points.neighbors import knn
from tf_sparse_ops._ops.points.voxelize import from_coords, voxelize
from tf_sparse_ops.models.state_dicts.state_dict import load_state_dict

__version__ = "0.4.0"

_keras_hooks.install()

__all__ = [
    "SparseGrid",
    "add",
    "append",
    "augment",
    "avg_pool",
    "batch",
    "bbox_overlaps",
    "box_forms",
    "broadcast",
    "build_info",
    "build_pyramid",
    "clear_buffer_pool",
    "clear_table_cache",
    "coarsen",
    "concat",
    "conv",
    "conv_transpose",
    "curve_codes",
    "export_onnx",
    "export_portable",
    "farthest_points",
    "from_coords",
    "from_dense",
    "from_sparse_tensor",
    "gather_points",
    "global_pool",
    "interpolate",
    "io",
    "knn",
    "layers",
    "library_path",
    "limit_buffer_pool",
    "limit_table_cache",
    "load_state_dict",
    "lookup",
    "losses",
    "match",
    "max_pool",
    "metrics",
    "models",
    "nms",
    "permutohedral_conv",
    "points_in_boxes",
    "predict_tiled",
    "prune",
    "quantize",
    "random_starts",
    "receptive_field",
    "rotated_overlaps",
    "submanifold_conv",
    "to_dense",
    "to_points",
    "to_sparse_tensor",
    "unpack",
    "unpool",
    "voxelize",
]
