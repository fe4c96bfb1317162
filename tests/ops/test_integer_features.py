"""Integer features become float32. They may be ids, so that must be exact or an error."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal, grid_at

ID = 19_660_811  # The nearest float32 is 19,660,812.
POINTS = tf.zeros([1, 1, 2])

# Each takes features [1, 1], and returns what became of them.
WAYS_IN = {
    "voxelize": lambda x: tso.voxelize(POINTS[0], x, 1)[0],
    "ragged voxelize": lambda x: tso.voxelize(
        *(tf.RaggedTensor.from_row_lengths(part, [1]) for part in (POINTS[0], x)), 1
    )[0],
    "from_coords": lambda x: tso.from_coords([[0, 0]], x, reduce="first")[0],
    "Voxelize": lambda x: tso.layers.Voxelize(1)(POINTS, x[None])[0],
    "FromCoords": lambda x: tso.layers.FromCoords()(tf.cast(POINTS, tf.int32), x[None])[0],
    "from_dense": lambda x: tso.from_dense(x[None]),
    "from_sparse_tensor": lambda x: tso.from_sparse_tensor(
        tf.SparseTensor([[0, 0, 0]], x[0], [1, 1, 1])
    ),
    "broadcast": lambda x: tso.broadcast(x, grid_at([[0]])),
    "a grid made by hand": lambda x: tso.max_pool({**grid_at([[0]]), "features": x}, 1),
}


@pytest.mark.parametrize("traced", [False, True], ids=["eager", "traced"])
@pytest.mark.parametrize("way", WAYS_IN)
def test_an_id_is_exact_or_refused(way, traced):
    function = tf.function(WAYS_IN[way], autograph=False) if traced else WAYS_IN[way]
    assert_equal(function(tf.constant([[ID + 1]], tf.uint32))["features"], [[ID + 1]])
    with pytest.raises(BAD_INPUT, match=rf"(?s)float32 would round.*float64.*{ID}"):
        function(tf.constant([[ID]], tf.uint32))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_the_ends_of_each_type(dtype):
    limits = np.iinfo(dtype)
    exact = np.array([[limits.min, 2**24, 2**30]], dtype)
    assert_equal(tso.from_coords([[0, 0]], exact)[0]["features"], exact)
    for rounded in (2**24 + 1, limits.max):
        with pytest.raises(BAD_INPUT, match="would round"):
            tso.from_coords([[0, 0]], np.array([[rounded]], dtype))


def test_a_list_of_ints_is_checked_too():
    with pytest.raises(BAD_INPUT, match="would round"):
        tso.from_coords([[0, 0]], [[-ID]])


def test_the_cure_keeps_the_id():
    assert_equal(tso.from_coords([[0, 0]], np.float64([[ID]]))[0]["features"], [[ID]])
    points, ids = keras.Input((None, 2)), keras.Input((None, 1), dtype="uint32")
    grid, site = tso.layers.Voxelize(1, dtype="float64")(points, ids)
    model = keras.Model([points, ids], tso.layers.ToPoints(dtype="float64")(grid, site))
    assert_equal(model([POINTS.numpy(), np.uint32([[[ID]]])]), [[[ID]]])


def test_dropped_points_may_hold_anything():
    grid, _ = tso.voxelize([[0.0], [np.nan]], np.int32([[7], [2**31 - 1]]), 1)
    assert_equal(grid["features"], [[7]])
