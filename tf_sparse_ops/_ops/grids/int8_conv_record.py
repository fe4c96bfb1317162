from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._graphs.own_rules import convolves
from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.batch_norm_record import NORM_SETTINGS
from tf_sparse_ops._ops.grids.convolve import convolve
from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def _convolved(x: Inputs, **arguments: Any) -> Any:
    matrices = np.sin(np.arange(9 * 4 * 4)).reshape(9, 4, 4) / 4
    kernel = Int8Kernel.of(matrices, np.array([0.0, -1, -2, -3]), np.full(4, 2.0))
    window = make_window((3, 3), 1, "same", 1)
    return convolve(x.grid, kernel, x.vectors[0], window, submanifold=True, **arguments)


def int8_conv(x: Inputs) -> Any:
    return _convolved(x)


def int8_conv_with_norm_and_residual(x: Inputs) -> Any:
    scale, offset, mean, variance = tf.unstack(x.vectors)
    norm = NormSettings(scale, offset, mean, variance, epsilon=0.1, negative_slope=0.5)
    return _convolved(x, norm=norm, residual=x.grid["features"])


RECORDS = [
    OpRecord(
        "QuantizedSparseConv",
        [int8_conv, int8_conv_with_norm_and_residual],
        convolves,
        dtypes=[tf.float32],
        instruction_sets=[*FLOAT_VECTORS, "avx_vnni", "avx512_vnni", "neon_dot"],
        host_memory=NORM_SETTINGS,
    )
]
