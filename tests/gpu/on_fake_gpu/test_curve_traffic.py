"""Each sample's own depth and start are found on the GPU, and cost no wait."""

import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.fake_gpu.journal import on_gpu, recording
from tf_sparse_ops._ops.grids.curves import (
    CurveDepth,
    curve_order,
    far_origins,
    moved,
    positions_from_low_corner,
)
from tf_sparse_ops._ops.grids.grid import new_grid, sites_of
from tf_sparse_ops._ops.records.inputs import make_inputs


@pytest.mark.parametrize("traced", [False, True], ids=["eager", "traced"])
def test_only_the_op_waits(traced):
    def run(x):
        grid = new_grid(**x.grid)
        near = moved(sites_of(grid), -far_origins(sites_of(grid), None, 4))
        near = sites_of(new_grid(grid["features"], *near))
        order = curve_order(near, CurveDepth(5), near.coords[0, 0])
        return tso.curve_codes(grid, "hilbert"), order, positions_from_low_corner(near)

    inputs = on_gpu(make_inputs(tf.float32))
    if traced:
        run = tf.function(run, [inputs.signature()], autograph=False)
    run(inputs)  # A first call also copies constants.
    with recording() as journal:
        run(inputs)
    assert not journal.of("stock_download")
    assert len(journal.of("wait")) == 2
