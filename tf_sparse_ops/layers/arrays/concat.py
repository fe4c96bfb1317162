"""Layers that join tensors or grids, and cut tensors apart."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.arrays.concat import concat, unpack
from tf_sparse_ops._ops.grids.grid import SparseGrid, as_grids, require_grid, with_features
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops.layers.base import (
    ExactLayer,
    Shape,
    channels_of,
    grid_shapes,
    require_input_list,
    serializable,
)
from tf_sparse_ops.layers.points.masks import call_with_point_masks


@serializable
class Concat(ExactLayer):
    """Joins tensors along `axis`, or the channels of grids that have the same sites.

    If all inputs have the same dtype, the output has that dtype. Floats of different dtypes are
    cast to the layer's compute dtype.

    Args:
        axis: A negative axis counts from the end. For grids it must be -1 or 1.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> tso.layers.Concat()([grid, grid])["features"].shape
    (None, 16)
    >>> tso.layers.Concat(axis=1)([keras.Input((2, 5)), keras.Input((3, None))]).shape
    (None, 5, 5)
    """

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = operator.index(axis)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return call_with_point_masks(ExactLayer.__call__, self, *args, **kwargs)

    def _joins_grids(self, inputs: Any) -> bool:
        require_input_list(inputs, self)
        if not any(isinstance(part, Mapping) for part in inputs):
            return False
        if self.axis not in (-1, 1):
            raise ValueError(
                f"Grids join along their channels, `axis=-1`, but `axis` is {self.axis}."
            )
        for part in inputs:
            require_grid(part, "inputs")
        return True

    def _alike(self, values: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        if len({value.dtype for value in values}) == 1:
            return values
        return [tf.cast(v, self.compute_dtype) if v.dtype.is_floating else v for v in values]

    def build(self, input_shape: Sequence[Any]) -> None:
        self.supports_jit = not self._joins_grids(input_shape)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Any:
        if not self._joins_grids(input_shape):
            return self._traced_shapes(input_shape)
        channels = channels_of(input_shape, self)
        return grid_shapes(
            None if None in channels else sum(channels), input_shape[0]["coords"][-1]
        )

    def call(self, inputs: Sequence[Any]) -> SparseGrid | tf.Tensor:
        if not self._joins_grids(inputs):
            return concat(self._alike(inputs), self.axis)
        features = self._alike([grid["features"] for grid in inputs])
        grids = as_grids(list(map(with_features, inputs, features)), "inputs")
        return with_features(grids[0], concat([grid["features"] for grid in grids], 1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "axis": self.axis}


@serializable
class Unpack(ExactLayer):
    """`tso.unpack` as a layer: a tensor to the list of its slices along `axis`.

    Args:
        num: The size of `axis`. It is needed only if that size is not known statically.
        axis: As in `tso.unpack`, axis 0 is the batch. A negative axis counts from the end.

    >>> [part.shape for part in tso.layers.Unpack(axis=-1)(keras.Input((7, 2)))]
    [(None, 7), (None, 7)]
    """

    def __init__(self, num: int | None = None, axis: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num = None if num is None else checked_int(num, "num", 0)
        self.axis = operator.index(axis)

    def compute_output_shape(self, input_shape: Shape) -> list[Shape]:
        return self._traced_shapes(input_shape)

    def call(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        return unpack(inputs, self.num, self.axis)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num": self.num, "axis": self.axis}
