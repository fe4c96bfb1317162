import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_equal,
    check_second_derivatives,
    grid_at,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("extent", "count", "channels"),
    [((9,), 5, 1), ((200, 150), 9000, 7), ((2, 3, 1, 2, 3, 2), 50, 8), ((4, 4), 0, 3)],
)
def test_there_and_back(rng, extent, count, channels, dtype):
    grid = random_grid(rng, extent, count, channels, dtype, batch=3)
    cells, upstream = tuple(grid["coords"].numpy().T), normal(rng, (3, *extent, channels), dtype)
    expected = np.zeros(upstream.shape)
    expected[cells] = numbers(grid["features"])
    dense, [grad] = with_gradients(
        lambda x: tso.to_dense({**grid, "features": x}), [grid["features"]], upstream
    )
    assert_equal(numbers(dense), expected)
    assert_equal(numbers(grad), numbers(upstream)[cells])

    back, [grad] = with_gradients(tso.from_dense, [dense], grid["features"])
    tf.nest.map_structure(assert_equal, back, grid)
    assert_equal(grad, dense)

    sparse = tso.to_sparse_tensor(grid)
    assert_equal(tf.sparse.to_dense(sparse), dense)  # It refuses indices that are unsorted.
    tf.nest.map_structure(assert_equal, tso.from_sparse_tensor(sparse), grid)


def test_empty_samples_keep_their_rows():
    grid, _ = tso.from_coords([[0, 1]], [[5.0]], shape=[3, 2])
    assert_equal(tso.to_dense(grid)[..., 0], [[0, 5], [0, 0], [0, 0]])
    assert_equal(tso.from_dense(tso.to_dense(grid))["shape"], [3, 2])


@pytest.mark.parametrize("extent", [(5, 4), np.array([5, 4]), tf.constant([5, 4])])
def test_an_extent_is_static(rng, extent):
    if tf.is_tensor(extent):
        assert tso.to_dense(grid_at([[4, 3]]), extent=extent).shape == [1, 5, 4, 1]
        return
    for function in (tso.to_dense, tso.to_sparse_tensor):
        traced = tf.function(
            lambda grid, function=function: function(grid, extent=extent),
            input_signature=[grid_signature(3, 2)],
        )
        assert traced.get_concrete_function().structured_outputs.shape == [None, 5, 4, 3]
        assert traced(random_grid(rng, (3, 3), 5, 3)).shape == [2, 5, 4, 3]


def test_an_extent_may_be_computed(rng):
    @tf.function(input_signature=[grid_signature(3, 2)])
    def padded(grid):
        return tso.to_dense(grid, extent=[grid["shape"][1] + 1, 5])

    assert padded(random_grid(rng, (3, 4), 5, 3)).shape == [2, 4, 5, 3]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_threshold_is_strict_and_on_magnitudes(dtype):
    values = [0.0, -0.0, 0.1, -0.1, 0.11, -0.11, np.nan, -np.inf]
    dense = tf.cast(np.stack([np.zeros(8), values], -1)[None], dtype)
    for threshold, kept in [
        (0.1, [4, 5, 7]),
        (0, [2, 3, 4, 5, 7]),
        (-0.0, [2, 3, 4, 5, 7]),
        (-1, range(8)),
        (np.inf, []),
    ]:
        assert tso.from_dense(dense, threshold=threshold)["coords"][:, 1].numpy().tolist() == [
            *kept
        ]


def test_a_subnormal_is_above_zero():
    assert len(tso.from_dense(np.float32([[[1e-45]]]))["coords"]) == 1


@pytest.mark.parametrize(
    ("arguments", "positions", "shape"),
    [
        ({}, [0, 1, 2], [1, 3]),
        ({"offset": -1}, [-1, 0, 1], [1, -1]),
        ({"offset": [-1], "shape": [None, 1]}, [0], [1, 1]),
        ({"shape": [4, 2]}, [0, 1], [4, 2]),
        ({"offset": 2**31 - 3}, [2**31 - 3, 2**31 - 2, 2**31 - 1], [1, -1]),
    ],
)
def test_offset_and_shape(arguments, positions, shape):
    grid = tso.from_dense([[[1], [2], [3]]], **arguments)
    assert_equal(grid["coords"][:, 1], positions)
    assert_equal(grid["features"][:, 0], np.subtract(positions, arguments.get("offset", 0)) + 1)
    assert_equal(grid["shape"], shape)


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2), (2, 3, 0)])
def test_an_empty_array(shape):
    grid, [grad] = with_gradients(tso.from_dense, [tf.ones(shape)], np.ones)
    assert grid["features"].shape == [0, shape[2]]
    assert grad.shape == tso.to_dense(grid).shape == shape


def test_a_sparse_tensor_may_be_unsorted_partial_and_repeated():
    indices = [[1, 2, 0], [0, 1, 1], [1, 2, 0], [0, 0, 0]]
    grid, [grad] = with_gradients(
        lambda values: tso.from_sparse_tensor(tf.SparseTensor(indices, values, [3, 4, 2])),
        [[1.0, 2.0, 4.0, 0.0]],
        [[1, 2], [3, 4], [5, 6]],
    )
    assert_equal(grid["coords"], [[0, 0], [0, 1], [1, 2]])
    assert_equal(grid["features"], [[0, 0], [0, 2], [5, 0]])
    assert_equal(grid["shape"], [3, 4])
    assert_equal(grad, [5, 4, 5, 1])


def test_second_derivatives(rng):
    def round_trip(dense):
        sparse = tso.to_sparse_tensor(tso.from_dense(dense, threshold=0.8))
        return tso.to_dense(tso.from_sparse_tensor(sparse))

    check_second_derivatives(round_trip, [normal(rng, (2, 3, 3, 2))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.to_dense(grid_at([[0]])), "bounded grid or an `extent`"),
        (lambda: tso.to_dense(grid_at([[0], [3]]), extent=3), r"`extent` \(3\).*position \(3\)"),
        (lambda: tso.to_dense(grid_at([[-1]]), extent=3), r"position \(-1\)"),
        (lambda: tso.to_dense(grid_at([[0]]), extent=(3, 3)), "`extent`.*1 values"),
        (lambda: tso.to_sparse_tensor(grid_at([[0]])), "bounded grid"),
        (lambda: tso.to_sparse_tensor(grid_at([[3]]), extent=3), "holds every site"),
        (lambda: tso.from_dense([[1.0]]), r"`dense`.*\(1, 1\)"),
        (lambda: tso.from_dense([[[1.0]]], threshold=np.nan), "`threshold`.*NaN"),
        (lambda: tso.from_dense([[[1.0]]], offset=[1, 2]), r"`offset`.*\[1\].*\[2\]"),
        (lambda: tso.from_dense([[[1.0]]], offset=0.5), "`offset`.*integers"),
        (lambda: tso.from_dense([[[1.0], [1.0]]], offset=2**31 - 1), "int32"),
        (lambda: tso.from_dense(np.ones((2, 1, 1)), shape=[1, 1]), "batch size 1.*2 samples"),
        (lambda: tso.from_sparse_tensor(np.ones((1, 1, 1))), "tf.SparseTensor"),
        (lambda: tso.from_sparse_tensor(tf.SparseTensor([[0, 0, 2]], [1], [1, 1, 2])), "channel"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


@pytest.mark.parametrize("extent", [10**5, 2**31 - 1])
def test_an_array_too_large_for_memory_is_refused(extent):
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tso.to_dense(grid_at([[0, 0, 0]]), extent=extent)
