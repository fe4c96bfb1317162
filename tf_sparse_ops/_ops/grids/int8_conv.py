"""A convolution's kernel in int8, with the scales that round its input and restore its output."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.table import Table
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, optional

# cc/core/grids/int8_conv.h explains these three.
TOP_LEVEL = 127
GROUP = 4
MAX_PRODUCTS = 1 << 17


class Int8Kernel(NamedTuple):
    """The inputs of `SparseOps>QuantizedSparseConv` that are weights."""

    kernel: Any  # int8 [taps, ceil(Cin / 4), Cout, 4]
    input_scale: Any  # [Cin]: the levels in one unit of each input channel.
    zero_point: Any  # int8 [Cin]: the level of an input of 0.
    output_scale: Any  # [Cout]

    @classmethod
    def of(cls, matrices: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Int8Kernel":
        """Rounds `[taps, Cin, Cout]`, for inputs whose channels lie from `low <= 0` to `high >= 0`.

        Each input channel has its own step, which is multiplied into its weights. All products of
        one output then share a scale, and can be summed as integers.
        """
        input_scale = (TOP_LEVEL / (high - low)).astype(np.float32)
        per_level = matrices.astype(np.float64) / input_scale[:, None]
        largest = np.abs(per_level).max((0, 1))
        output_scale = np.where(largest > 0, largest / np.iinfo(np.int8).max, 1).astype(np.float32)
        rounded = np.round(per_level / output_scale).astype(np.int8)
        taps, inputs, outputs = rounded.shape
        padded = np.pad(rounded, [(0, 0), (0, -inputs % GROUP), (0, 0)])
        kernel = padded.reshape(taps, -1, GROUP, outputs).transpose(0, 1, 3, 2)
        return cls(kernel, input_scale, np.round(-low * input_scale).astype(np.int8), output_scale)

    def convolve(
        self,
        features: tf.Tensor,
        table: Table,
        bias: TensorLike | None,
        norm: NormSettings | None,
        residual: tf.Tensor | None,
    ) -> tf.Tensor:
        """The op computes in float32, and the result has the features' dtype again."""
        vectors = [] if norm is None else [as_floats(v, "norm", tf.float32) for v in norm[:4]]
        output = raw_ops.sparse_ops_quantized_sparse_conv(
            features=tf.cast(features, tf.float32),
            table=table.entries,
            order=table.order,
            **{name: tf.convert_to_tensor(value) for name, value in self._asdict().items()},
            norm=vectors,
            epsilon=host_argument(0.0 if norm is None else norm.epsilon, tf.float64),
            negative_slope=host_argument(1.0 if norm is None else norm.negative_slope, tf.float64),
            bias=[] if bias is None else [as_floats(bias, "bias", tf.float32)],
            residual=optional(residual),
        )
        return tf.cast(output, features.dtype)


tf.no_gradient("SparseOps>QuantizedSparseConv")
