"""Each rule for a stock op, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.onnx.runtimes import check_file, check_refused, file_of, runtimes
from tests.onnx.stock_cases import ANY_COUNT, ELEMENTWISE
from tf_sparse_ops._deploy.onnx import stock
from tf_sparse_ops._deploy.onnx.builder import ONLY_IN_FLOAT32


def specs_of(arrays):
    return [tf.TensorSpec([None, *array.shape[1:]], array.dtype) for array in arrays]


def natively(function, arrays):
    return tf.nest.flatten(function(*map(tf.constant, arrays)))


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_each_value_on_its_own(name):
    function, cases = ELEMENTWISE[name]
    for arrays in cases:
        contents = file_of(function, specs_of(arrays))
        for runtime in runtimes().values():
            [results] = runtime.run(contents, [arrays])
            assert not isinstance(results, str), results
            for actual, expected in zip(results, natively(function, arrays), strict=True):
                if expected.dtype.is_floating:
                    # Near a zero of theirs, these are as exact as a result of 1 is.
                    near_zero = 2e-7 if name in ("Cos", "Elu", "Erf", "Erfc", "Selu") else 1e-30
                    relative = 2e-3 if expected.dtype == tf.float16 else 1e-5
                    np.testing.assert_allclose(
                        actual, expected.numpy(), relative, near_zero, strict=True
                    )
                else:
                    np.testing.assert_array_equal(actual, expected.numpy(), strict=True)


@pytest.mark.parametrize("name", ANY_COUNT)
def test_on_some_rows_and_on_none(name):
    function, cases = ANY_COUNT[name]
    for arrays in cases:
        feeds = [arrays, [array[:0] for array in arrays]]
        expected = [natively(function, x) for x in feeds]
        if arrays[0].ndim >= 4:  # TensorFlow's convolution of no maps has the wrong channels.
            expected[1] = [result[:0] for result in expected[0]]
        check_file(file_of(function, specs_of(arrays)), feeds, expected)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_windows_on_maps_of_every_size_through_one_file(padding, rng):
    windows = [(size, stride) for size in (1, 2, 3) for stride in (1, 2, 4, 5)]
    kernels = rng.standard_normal((3, 3, 2, 2), np.float32)

    def slide(x, size, stride):
        kernel = kernels[:size, :size]
        pooled = [pool(x, size, stride, padding) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)]
        return [tf.nn.conv2d(x, kernel, stride, padding), *pooled]

    contents = file_of(
        lambda x: [slide(x, *w) for w in windows], [tf.TensorSpec([1, None, None, 2])]
    )
    maps = [rng.standard_normal((1, side, 11 - side, 2), np.float32) for side in range(3, 9)]
    check_file(contents, [[x] for x in maps], [[slide(x, *w) for w in windows] for x in maps])
    for runtime in runtimes().values():  # A map that is smaller than the window.
        for width, results in enumerate(
            runtime.run(contents, [[maps[0][:, :, :n]] for n in (0, 1)])
        ):
            wanted = [width if padding == "SAME" or size == 1 else 0 for size, _ in windows]
            assert [result.shape[2] for result in results] == np.repeat(wanted, 3).tolist()


def test_a_product_of_integers_that_would_be_wrong_is_refused():
    values = [np.int32([2**20, 2**20])]
    check_refused(file_of(tf.reduce_prod, specs_of(values)), values, "must be within")


def test_a_mean_over_many_points_does_not_drift():
    values = np.full((300_000, 2), 0.125 + 2**-12, np.float32)
    contents = file_of(lambda x: tf.reduce_mean(x, 0), specs_of([values]))
    check_file(contents, [[values]], [values[0]], exact=True)


def test_every_rule_has_a_case():
    used = set()
    for function, cases in [*ELEMENTWISE.values(), *ANY_COUNT.values()]:
        for arrays in cases[:1] if len(cases[0]) > 1 else cases:
            traced = tf.function(function, autograph=False).get_concrete_function(*specs_of(arrays))
            definition = traced.graph.as_graph_def()
            bodies = [definition.node, *(each.node_def for each in definition.library.function)]
            used |= {node.op for body in bodies for node in body}
    assert set(stock.RULES) - used == set()


def test_the_ops_that_are_refused_in_float64_are_missing_there():
    assert runtimes()["oldest"].ask("float32_only_ops") >= ONLY_IN_FLOAT32


@pytest.mark.parametrize(
    ("function", "values", "message"),
    [
        (lambda i: tf.gather([1.0, 2.0], i), [0, -1], "out of range"),
        (lambda i: tf.gather(tf.eye(2), i, batch_dims=1), [2, 0], "out of range"),
        (lambda i: tf.gather_nd(tf.eye(2), tf.reshape(i, [1, 2])), [0, 2], "out of range"),
        (lambda i: tf.scatter_nd(i[:, None], tf.ones_like(i), [2]), [0, -1], "out of range"),
        (lambda i: tf.math.unsorted_segment_sum(i, i, 2), [0, 2], "out of range"),
        (lambda i: 7 // i, [1, 0], "division by zero"),
        (lambda i: tf.slice(i, [1], [2]), [1, 0], "outside its tensor"),
        (lambda i: tf.ensure_shape(i, [3]), [1, 0], "must have the shape [3]"),
        (lambda i: tf.unstack(i, 1), [1, 0], "needs 1 slices"),
        (lambda i: [tf.debugging.assert_positive(i, "Mine."), i][1], [1, 0], "Mine."),
    ],
)
def test_what_tensorflow_refuses_is_refused(function, values, message):
    arrays = [np.int32(values)]
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError)):
        natively(function, arrays)
    check_refused(file_of(function, specs_of(arrays)), arrays, message)
