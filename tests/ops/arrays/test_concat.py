"""Concat and Unpack against the stock ops, on seeded random cases."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, count_ops, normal, with_gradients
from tf_sparse_ops._ops.plumbing.library import raw_ops

FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128]
INTEGERS = [tf.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
EVERY_DTYPE = [*FLOATS, *INTEGERS, tf.bool, tf.string]


def random_tensor(rng, shape, dtype):
    values = rng.integers(0, 100, shape)
    if dtype == tf.string:
        # Lengths vary, since TensorFlow stores a short string inline and a long one on the heap.
        return tf.constant([b"%d" % v * (v % 30) for v in values.flat], dtype, shape)
    return tf.constant(values % 2 == 0) if dtype == tf.bool else tf.cast(values, dtype)


def random_shape(rng):
    shape = rng.choice([0, 1, 2, 3, 5, 16], rng.integers(1, 6), p=[0.04, 0.2, 0.26, 0.2, 0.2, 0.1])
    return shape.tolist(), int(rng.integers(-len(shape), len(shape)))


def resized(shape, axis, size):
    return [size if a == axis % len(shape) else s for a, s in enumerate(shape)]


def assert_same(ours, stock):
    for a, b in zip(tf.nest.flatten(ours), tf.nest.flatten(stock), strict=True):
        assert a.dtype == b.dtype
        assert_equal(a, b)


def assert_same_with_gradients(ours, stock, inputs):
    def run(function):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = function(*inputs)
        # Some outputs go unused, and so get no gradient of their own.
        used = tf.nest.flatten(outputs)[::2]
        return outputs, tape.gradient(used, inputs, used) if used else []

    if inputs[0].dtype in FLOATS:
        assert_same(run(ours), run(stock))
    else:
        assert_same(ours(*inputs), stock(*inputs))


@pytest.mark.parametrize("seed", range(160))
def test_concat_equals_stock(seed):
    rng, dtype = np.random.default_rng(seed), EVERY_DTYPE[seed % len(EVERY_DTYPE)]
    shape, axis = random_shape(rng)
    count = 300 if seed % 23 == 0 else rng.integers(1, 6)
    values = [
        random_tensor(rng, resized(shape, axis, size), dtype) for size in rng.integers(0, 6, count)
    ]
    if seed % 3 == 0:
        axis = tf.constant(axis, tf.int64 if seed % 2 and count > 1 else tf.int32)
    assert_same_with_gradients(
        lambda *x: tso.concat(x, axis), lambda *x: tf.concat(x, axis), values
    )


@pytest.mark.parametrize("seed", range(160))
def test_unpack_equals_stock(seed):
    rng, dtype = np.random.default_rng(seed), EVERY_DTYPE[seed % len(EVERY_DTYPE)]
    shape, axis = random_shape(rng)
    value = random_tensor(rng, resized(shape, axis, 300) if seed % 23 == 0 else shape, dtype)
    assert_same_with_gradients(
        lambda x: tso.unpack(x, axis=axis), lambda x: tf.unstack(x, axis=axis), [value]
    )


@pytest.mark.parametrize("width", [*range(1, 19), 31, 32, 33, 63, 64, 65, 129, 512, 513])
def test_every_width_of_move(rng, width):
    values = [random_tensor(rng, (700, size), tf.uint8) for size in (width, 1, width)]
    joined = tso.concat(values, 1)
    assert_same(joined, tf.concat(values, 1))
    assert_same(raw_ops.sparse_ops_split(joined, [width, 1, width], 1, N=3), values)


@pytest.mark.parametrize(
    "dtype", [tf.uint8, tf.float16, tf.float32, tf.float64, tf.string], ids=repr
)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 3, 100_003),
        (2, 2, 70_001),
        (40_001, 4, 1),
        (1003, 37, 1),
        (9, 700, 3),
        (50_001, 3, 1),
        (60_001, 2, 1),
    ],
    ids=str,
)
def test_sizes_that_several_threads_share(rng, shape, dtype):
    value = random_tensor(rng, shape, dtype)
    slices = tso.unpack(value, axis=1)
    assert_same(slices, tf.unstack(value, axis=1))
    assert_same(tso.concat(slices, 1), tf.concat(slices, 1))


def test_variants_resources_and_quantized_types():
    datasets = [tf.data.experimental.to_variant(tf.data.Dataset.range(n))[None] for n in (2, 3)]
    spec = tf.TensorSpec([], tf.int64)
    parts = tso.unpack(tso.concat(datasets, 0))
    assert [len(tf.data.experimental.from_variant(part, spec)) for part in parts] == [2, 3]

    with tf.device("/CPU:0"):  # A GPU cannot reshape a handle.
        variables = [tf.Variable(1.0), tf.Variable(2.0)]
    handles = tso.unpack(tso.concat([tf.reshape(v.handle, [1]) for v in variables], 0))
    assert [tf.raw_ops.ReadVariableOp(resource=h, dtype=tf.float32) for h in handles] == [1, 2]

    quantized = tf.bitcast(tf.constant([[1, 2], [3, 4]], tf.int8), tf.qint8)
    assert_equal(tf.bitcast(tso.concat(tso.unpack(quantized, axis=1), 0), tf.int8), [1, 3, 2, 4])


def hidden(rng, shape):
    """The shape with some sizes, or its rank, unknown."""
    return None if rng.random() < 0.15 else [None if rng.random() < 0.4 else size for size in shape]


@pytest.mark.parametrize("seed", range(40))
def test_graphs_have_the_stock_static_shapes_and_gradients(seed):
    rng = np.random.default_rng(seed)
    shape, axis = random_shape(rng)
    shape = resized(shape, axis, 3)
    values = [normal(rng, resized(shape, axis, size)) for size in (3, 0, 2)]
    specs = [tf.TensorSpec(hidden(rng, value.shape)) for value in values]

    def traced(concat, unpack):
        def function(values, axis_tensor):
            outputs = [
                concat(values, axis_tensor if seed % 2 else axis),
                *unpack(values[0], 3, axis),
            ]
            return outputs, tf.gradients(outputs, values, outputs)

        return tf.function(function, autograph=False).get_concrete_function(
            specs, tf.TensorSpec([], tf.int32)
        )

    ours, stock = traced(tso.concat, tso.unpack), traced(tf.concat, tf.unstack)
    assert repr(ours.output_shapes[0]) == repr(stock.output_shapes[0])
    assert_same(ours(values, tf.constant(axis)), stock(values, tf.constant(axis)))
    assert [count_ops(ours.graph, op) for op in ("ConcatV2", "Unpack", "Slice")] == [0, 0, 0]


def test_second_derivatives(rng):
    def second(concat, unpack):
        def cubes(a, b):
            return tf.stack(unpack(concat([a, b * a], 1) ** 3, axis=1)[1:4])

        def first(a, b):
            return concat(with_gradients(cubes, [a, b], np.ones)[1], 0) ** 2

        return with_gradients(first, inputs, np.ones)[1]

    inputs = [normal(rng, (4, 3), tf.float64) for _ in range(2)]
    tf.nest.map_structure(
        assert_close, second(tso.concat, tso.unpack), second(tf.concat, tf.unstack)
    )


def test_a_gradient_from_gather_passes_through(rng):
    inputs = [normal(rng, (2, 3)), normal(rng, (3, 3))]
    _, grads = with_gradients(lambda *x: tf.gather(tso.concat(x, 0), [4, 4, 0]), inputs, np.ones)
    assert_equal(np.vstack(grads)[:, 0], [1, 0, 0, 0, 2])


def address(tensor):
    return np.asarray(memoryview(tensor)).ctypes.data


def test_aligned_slices_share_the_buffer(rng):
    with tf.device("/CPU:0"):  # Python can read a tensor's address only on the CPU.
        value = normal(rng, (3, 16))
        assert [address(part) - address(value) for part in tso.unpack(value)] == [0, 64, 128]


@pytest.mark.parametrize("shape", [(3, 5), (9, 8), (1, 17, 4)], ids=str)
def test_unaligned_slices_are_safe_for_stock_ops(rng, shape):
    value = normal(rng, shape)
    for part, expected in zip(tso.unpack(value, axis=-2), tf.unstack(value, axis=-2), strict=True):
        assert_equal(tf.nn.softmax(part + part), tf.nn.softmax(expected + expected))


def test_a_shared_slice_is_not_overwritten_in_place(rng):
    variable = tf.Variable(normal(rng, (2, 16)))
    before, parts = variable.numpy(), tso.unpack(variable)
    variable.assign_add(tf.ones([2, 16]))
    assert_equal(parts, before)


def test_overflowing_sizes_are_an_invalid_argument():
    for shape in ([0, 2**62], [2, 2**61, 0]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="overflow"):
            tso.concat(
                [tf.reshape(tf.zeros([0]), tf.constant(shape, tf.int64))]
                * (4 if shape[0] == 0 else 3),
                1,
            )


ONES = np.ones((2, 3), np.float32)
MISTAKES = {
    "sizes": lambda concat, _: concat([ONES, ONES[:1]], 1),
    "ranks": lambda concat, _: concat([ONES, ONES[0]], 0),
    "empty piece of another size": lambda concat, _: concat([ONES, ONES[:0, :2]], 0),
    "axis too high": lambda concat, _: concat([ONES, ONES], 2),
    "axis too low": lambda concat, _: concat([ONES, ONES], -3),
    "axis is a list": lambda concat, _: concat([ONES, ONES], [0, 1]),
    "axis is a list, one input": lambda concat, _: concat([ONES], [0, 1]),
    "axis is a float": lambda concat, _: concat([ONES, ONES], tf.constant(0.0)),
    "dtypes": lambda concat, _: concat([tf.ones([1]), tf.ones([1], tf.int32)], 0),
    "scalars": lambda concat, _: concat([1.0, 2.0], 0),
    "no inputs": lambda concat, _: concat([], 0),
    "unpack axis": lambda _, unpack: unpack(ONES, axis=2),
    "unpack axis with num": lambda _, unpack: unpack(ONES, 2, -3),
    "wrong num": lambda _, unpack: unpack(ONES, 3),
    "negative num": lambda _, unpack: unpack(ONES, -1),
    "unpack a scalar": lambda _, unpack: unpack(1.0),
    "unpack a scalar with num": lambda _, unpack: unpack(1.0, 1),
}


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_the_stock_error_class(name, traced):
    def error_class(*ops):
        def call():
            return MISTAKES[name](*ops)

        with pytest.raises((ValueError, TypeError, tf.errors.OpError)) as caught:
            (tf.function(call, autograph=False) if traced else call)()
        return caught.type

    assert error_class(tso.concat, tso.unpack) is error_class(tf.concat, tf.unstack)


@pytest.mark.parametrize("shape", [None, [None, 2]])
def test_unpack_needs_num_where_the_size_is_unknown(shape):
    with pytest.raises(ValueError, match="`num` must be given"):
        tf.function(tso.unpack).get_concrete_function(tf.TensorSpec(shape))


def test_ragged_tensors_join_as_in_stock():
    ragged = tf.ragged.constant([[1], [2, 3]])
    assert tso.concat([ragged, ragged], 1).to_list() == [[1, 1], [2, 3, 2, 3]]
