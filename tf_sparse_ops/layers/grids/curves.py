"""Space-filling curves."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.curves import CURVES, checked_depth, curve_codes
from tf_sparse_ops._ops.grids.grid import GridLike, require_grid
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops.layers.base import (
    GridShapes,
    Shape,
    SparseLayer,
    serializable,
)


@serializable
class CurveCodes(SparseLayer):
    """`tso.curve_codes` as a layer: a grid to int64 `[N]`.

    Args:
        curve: `"z"`, `"z-trans"`, `"hilbert"` or `"hilbert-trans"`.
        depth: The number of bits in a position. By default, each sample gets its own depth from its
            largest position.

    >>> tso.layers.CurveCodes("hilbert", depth=16)(tso.layers.GridInput(8, 3)).shape
    (None,)
    """

    settings = ("curve", "depth")

    def __init__(self, curve: str, *, depth: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.curve = checked_choice(curve, "curve", CURVES)
        self.depth = checked_depth(depth)

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:
        require_grid(input_shape, self.name)
        return (None,)

    def output_spec(self, shape: Shape) -> keras.KerasTensor:
        return keras.KerasTensor(shape, "int64")

    def call(self, grid: GridLike) -> tf.Tensor:
        return curve_codes(grid, **self.arguments())
