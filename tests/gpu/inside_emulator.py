"""What the GPU's OpKernels launch and wait for. test_emulated.py runs this in its own process."""

import ctypes
import os

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.registry import check_registry
from tests.helpers import (
    assert_close,
    assert_equal,
    normal,
    random_boxes,
    random_grid,
    with_gradients,
)
from tf_sparse_ops.ops.plumbing.library import raw_ops


class State(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64) for name in ("launches", "waits", "ptx_version", "next_error")
    )


_get_state = ctypes.CDLL(os.environ["TFSO_EMULATOR"]).TfSparseOpsEmulatorState
_get_state.restype = ctypes.POINTER(State)
STATE = _get_state().contents
KERNEL = np.random.default_rng(0).standard_normal((3, 3, 8, 8), np.float32)


def cost(call):
    """Launches, and waits for the stream."""
    launches, waits = STATE.launches, STATE.waits
    call()
    return STATE.launches - launches, STATE.waits - waits


def test_the_emulated_kernels_cover_every_op():
    check_registry(lambda kernel: kernel.device_type == "CPU" and kernel.priority == 1)


@pytest.mark.parametrize("traced", [False, True])
def test_each_op_launches_and_waits_no_more_than_it_may(rng, traced):
    grid, boxes = random_grid(rng, (9, 9), 50, 8), random_boxes(rng, 5)
    norm = tso.layers.BatchNormalization()
    norm(grid)
    for function, argument, waits in [
        (lambda x: tso.voxelize(x, x, 0.5), boxes, 2),
        (lambda x: tso.from_coords(x, None), grid["coords"], 2),
        (lambda x: tso.submanifold_conv(x, KERNEL), grid, 1),
        (lambda x: tso.conv(x, KERNEL, strides=2), grid, 1),
        (lambda x: tso.conv_transpose(x, KERNEL, strides=2), grid, 1),
        (lambda x: tso.max_pool(x, 2), grid, 1),
        (lambda x: tso.from_dense(x[None]), boxes, 1),
        (lambda x: norm(x, training=True), grid, int(traced)),  # A traced grid is checked again.
        (lambda x: with_gradients(tso.bbox_overlaps, [x, x], np.ones), boxes, 0),
        (
            lambda x: with_gradients(lambda y: tso.concat(tso.unpack(y, axis=1), 0), [x], np.ones),
            boxes,
            0,
        ),
    ]:
        call = tf.function(function, autograph=False) if traced else function
        launched, waited = cost(lambda call=call, argument=argument: call(argument))
        assert launched > 0
        assert waited == waits


def test_a_convolution_and_its_gradients_never_wait(rng):
    grid = random_grid(rng, (9, 9), 50, 8)

    def convolve(features, kernel):
        return tso.conv({**grid, "features": features}, kernel, strides=2, bias=np.ones(8))

    convolve(grid["features"], KERNEL)
    assert cost(lambda: convolve(grid["features"], KERNEL)) == (1, 0)
    assert cost(lambda: with_gradients(convolve, [grid["features"], KERNEL], np.ones))[1] == 0


def test_poolings_and_their_gradients_never_wait(rng):
    grid = random_grid(rng, (9, 9), 50, 8)

    def pool(features):
        coarse = tso.avg_pool(tso.max_pool({**grid, "features": features}, 2), 2)
        return tso.broadcast(tso.global_pool(coarse), coarse)

    pool(grid["features"])
    assert cost(lambda: with_gradients(pool, [grid["features"]], np.ones))[1] == 0


@pytest.mark.parametrize("count", [2, 500])
def test_concat_and_unpack_take_one_launch(rng, count):
    value = normal(rng, (5, count, 3))
    pieces = tf.unstack(value, axis=1)
    assert cost(lambda: tso.unpack(value, axis=1)) == cost(lambda: tso.concat(pieces, 1)) == (1, 0)


def test_empty_input_launches_nothing():
    def everything(features, kernel):
        grid, site = tso.voxelize(np.zeros((0, 2)), features, 1.0)
        coarse = tso.conv(tso.submanifold_conv(grid, kernel), kernel, strides=2)
        points = tso.to_points(tso.conv_transpose(coarse, kernel, strides=2, target=grid), site)
        return tso.bbox_overlaps(
            tso.concat(tso.unpack(tf.reshape(points, [0, 2, 4]), axis=1), 0), tf.ones([3, 4])
        )

    assert cost(lambda: with_gradients(everything, [tf.zeros([0, 8]), KERNEL], np.ones)) == (0, 0)


def test_tf32_follows_the_switch_and_the_architecture(rng):
    grid = random_grid(rng, (9, 9), 50, 8)
    exact = tso.submanifold_conv(grid, KERNEL)["features"]
    tf.config.experimental.enable_tensor_float_32_execution(True)
    try:
        rounded = tso.submanifold_conv(grid, KERNEL)["features"]
        STATE.ptx_version = 75
        assert_equal(tso.submanifold_conv(grid, KERNEL)["features"], exact)
        half = {**grid, "features": tf.cast(grid["features"], tf.float16)}
        assert_close(tso.submanifold_conv(half, KERNEL)["features"], exact, 2e-3)
    finally:
        STATE.ptx_version = 80
        tf.config.experimental.enable_tensor_float_32_execution(False)
    assert np.abs(rounded - exact).max() > 1e-4
    assert_close(rounded, exact, 2e-3)


def test_bits_depend_on_neither_the_row_order_nor_the_threads(rng):
    grid = random_grid(rng, (40, 40), 2000, 8)
    sites = grid["coords"], grid["shape"]
    window = {"size": [3, 3], "strides": [1, 1], "dilations": [1, 1], "padding": "same"}
    table, order, *_ = raw_ops.sparse_ops_rulebook(*sites, sites[:1], sites[1:], **window)
    first, *others = (
        with_gradients(
            lambda x, k, rows=rows: raw_ops.sparse_ops_sparse_conv(
                x, k, table, rows, [], symmetric=True
            ),
            [grid["features"], KERNEL],
            grid["features"],
        )
        for rows in (order, order, order[::-1], order[:0])
    )
    for other in others:
        tf.nest.map_structure(assert_equal, other, first)


@pytest.mark.parametrize(
    ("code", "message"), [(209, "not built for this GPU"), (35, "driver is too old")]
)
def test_a_failed_launch_says_why(code, message):
    STATE.next_error = code
    with pytest.raises(tf.errors.InternalError, match=message):
        tso.concat([tf.ones([2, 1])] * 2, 1)
