"""A dense layer on the features of a grid."""

from typing import Any

from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.grids.sparse_conv import SubmanifoldConv


@serializable
class Linear(SubmanifoldConv):
    """A submanifold convolution of size 1: features `[N, Cin]` to `[N, filters]`.

    It computes what `Pointwise(keras.layers.Dense(filters))` does. Unlike with `Dense`, not even
    the last bits of a site's result depend on the other sites or on the number of threads.
    `load_state_dict` fills it from PyTorch's `Linear`. It takes the arguments of `SparseConv`,
    except `groups` and the arguments that describe the window.

    >>> tso.layers.Linear(20)(tso.layers.GridInput(32, 3))["features"].shape
    (None, 20)
    """

    settings = ("filters", "use_bias")

    def __init__(self, filters: int, **kwargs: Any) -> None:
        refused = set(kwargs) & {"kernel_size", "strides", "padding", "dilation_rate", "groups"}
        if refused:
            raise ValueError(f"Linear has no {sorted(refused)}. Use SubmanifoldConv.")
        super().__init__(filters, 1, **kwargs)
