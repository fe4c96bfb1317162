"""Each limit is refused with a message that states it. Tensors without channels cost nothing."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, grid_at
from tf_sparse_ops._ops.plumbing.library import raw_ops

L = tso.layers
FAR = 2**31 - 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.voxelize(np.zeros((1, 7)), None, 1), "1 to 6"),
        (lambda: tso.from_dense(np.zeros((1,) * 9)), "1 to 6"),
        (
            lambda: raw_ops.sparse_ops_reverse_rulebook(tf.zeros([1, 1], tf.uint32), 2**31),
            r"fewer than 2\^31 sites",
        ),
        (
            lambda: raw_ops.sparse_ops_pool(
                tf.zeros([2**31, 0]), tf.zeros([1, 1], tf.uint32), [], pooling="sum"
            ),
            r"fewer than 2\^31 sites",
        ),
        (lambda: grid_at([[FAR + 1]]), "within int32"),
        (lambda: tso.voxelize([[1e10]], None, 1), "within int32"),
        (lambda: tso.conv_transpose(grid_at([[FAR]]), [[[1]]], strides=2), "within int32"),
        (lambda: tso.max_pool(grid_at([[0]]), 4097), "at most 4,096 taps"),
        (lambda: tso.submanifold_conv(grid_at([[0, 0]]), np.ones((64, 65, 1, 1))), "4,096 taps"),
        (lambda: tso.coarsen(grid_at([[4]]), 2**32 + 2), "`strides` must be within int32"),
        (lambda: tso.max_pool(grid_at([[4]]), 2, padding=2**32), "`padding` must be within int32"),
        (lambda: tso.to_dense(grid_at([[0]]), extent=2**32 + 2), "within int32"),
        (lambda: tso.from_dense([[[1]]], offset=2**32 + 2), "within int32"),
        (lambda: tso.from_coords(np.uint64([[0, 2**64 - 1]]), None), "within int32"),
        # Layers refuse when they are made or built, before any data has come.
        (lambda: L.Coarsen(2**32 + 2), "`strides` must be within int32"),
        (lambda: L.SparseConv(4, 2, 2**32 + 2), "`strides` must be within int32"),
        (lambda: L.FromCoords((None, 2**32 + 2)), "`shape` must be within int32"),
        (lambda: L.SubmanifoldConv(4, 17)(L.GridInput(1, 3)), "4,096 taps"),
        (lambda: L.SparseConvTranspose(4, 17)(L.GridInput(1, 3)), "4,096 taps"),
        (lambda: L.MaxPool(17)(L.GridInput(1, 3)), "4,096 taps"),
        (lambda: L.Unpool(17)(*[L.GridInput(1, 3)] * 2), "4,096 taps"),
        (lambda: L.RandomizedStrideMaxPool(17)(L.GridInput(1, 3)), "4,096 taps"),
        (lambda: tso.models.UNet([4], kernel_size=17)(L.GridInput(1, 3)), "4,096 taps"),
        (lambda: L.SparseConv(4, 3, dilation_rate=2**30)(L.GridInput(1, 1)), r"fewer than 2\^31"),
    ],
)
def test_past_a_limit(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


def test_at_the_limits():
    assert len(tso.max_pool(grid_at([[0, 0], [FAR, FAR]]), 64)["coords"]) == 2
