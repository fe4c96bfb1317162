"""The dense ops under XLA, against their own CPU kernels, and the error for the ops on grids."""

from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    DTYPES,
    TOLERANCE,
    assert_close,
    assert_equal,
    normal,
    random_boxes,
    run_forked,
)
from tests.ops.boxes.test_bbox_overlaps import DEGENERATE, MODES


def check_compiled(function, inputs, *constants):
    def with_gradients(inputs, *constants):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = function(*inputs, *constants)
        return tf.nest.flatten([outputs, tape.gradient(outputs, inputs, outputs)])

    compiled = tf.function(with_gradients, jit_compile=True, autograph=False)
    for ours, expected in zip(
        compiled(inputs, *constants), with_gradients(inputs, *constants), strict=True
    ):
        assert ours.dtype == expected.dtype
        expected = tf.convert_to_tensor(expected)
        assert_close(ours, expected, 2 * TOLERANCE[ours.dtype])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("aligned", "offset"), [(False, 0), (True, 1)])
def test_every_mode(rng, mode, aligned, offset):
    boxes = [tf.concat([DEGENERATE, random_boxes(rng, 6)], 0) for _ in range(2)]
    check_compiled(lambda a, b: tso.bbox_overlaps(a, b, mode, aligned, offset), boxes)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_every_dtype(rng, dtype):
    check_compiled(tso.bbox_overlaps, [random_boxes(rng, n, dtype=dtype) * 32 for n in (5, 7)])


@pytest.mark.parametrize(
    ("first", "second"),
    [((2, 1, 5), (3, 7)), ((1,), (4, 1)), ((0,), (3,)), ((1, 2), (0, 3))],
    ids=str,
)
def test_broadcast_and_empty_sets(rng, first, second):
    check_compiled(tso.bbox_overlaps, [random_boxes(rng, *first), random_boxes(rng, *second)])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat_and_unpack(rng, axis):
    def function(a, b, axis_tensor):
        empty = tf.gather(a, tf.zeros([0], tf.int32), axis=axis)
        return tso.unpack(tso.concat([a, empty, b], axis), axis=axis)[1:], tso.concat(
            [b, a], axis_tensor
        )

    check_compiled(function, [normal(rng, (2, 3, 4)), normal(rng, (2, 3, 4))], tf.constant(axis))


def test_integers_and_bools():
    function = tf.function(lambda x: tso.concat(tso.unpack(x, axis=1), 0), jit_compile=True)
    assert_equal(function(tf.constant([[1, 2], [3, 4]])), [1, 3, 2, 4])
    assert_equal(function(tf.constant([[True, False], [True, True]])), [True, True, False, True])


@pytest.mark.slow
def test_sizes_that_depend_on_the_data(rng):
    """A loss that first picks out the real boxes from their padding."""

    def function(a, b, keep):
        first, second = (tf.gather(x, tf.where(keep)[:, 0]) for x in (a, b))
        joined = tso.concat([first, b, second], 0)
        overlaps = tso.bbox_overlaps(first, second, "giou", True), tso.bbox_overlaps(joined, a)
        return [tf.reduce_mean(part) for part in (*overlaps, tso.unpack(joined, axis=1)[2] ** 2)]

    check_compiled(
        function, [random_boxes(rng, 6), random_boxes(rng, 6)], tf.constant([True, False] * 3)
    )


def test_an_inner_function_first_traced_outside_xla(rng):
    @tf.function(input_signature=[tf.TensorSpec([None, 4])] * 2)
    def inner(a, b):
        return tso.bbox_overlaps(tso.concat([a, b], 0), tf.stack(tso.unpack(b, axis=1), 1), "ciou")

    boxes = [random_boxes(rng, 3), random_boxes(rng, 5)]
    inner(*boxes)
    check_compiled(inner, boxes)
    assert inner.experimental_get_tracing_count() == 1


def test_mistakes_are_errors_under_xla():
    function = tf.function(
        lambda a, b: tso.bbox_overlaps(a, b, aligned=True),
        [tf.TensorSpec(None)] * 2,
        jit_compile=True,
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 and 3"):
        function(tf.ones([2, 4]), tf.ones([3, 4]))


def test_the_library_may_load_after_xla_has_started():
    program = """
import tensorflow as tf
tf.function(lambda x: x + 1, jit_compile=True)(tf.ones([2]))
import tf_sparse_ops as tso
join = tf.function(lambda x, axis: tso.concat([x, x], axis), jit_compile=True)
print(join(tf.ones([2]), tf.constant(0)).numpy().tolist())
"""
    assert run_forked("-c", program).strip() == "[1.0, 1.0, 1.0, 1.0]"


def box_model():
    inputs = keras.Input((5, 4))
    x1, y1, x2, y2 = tso.layers.Unpack(axis=-1)(
        keras.layers.Dense(4, kernel_initializer="zeros")(inputs) + inputs
    )
    boxes = tso.layers.Concat()([part[..., None] for part in (x1, y1, x2, y2)])
    return keras.Model(inputs, [boxes, tso.layers.BboxOverlaps("diou", offset=1)(boxes, inputs)])


def giou_loss(truth, boxes):
    return 1 - tso.bbox_overlaps(truth, boxes, "giou", aligned=True)


@pytest.mark.slow
@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_fit_with_an_iou_loss(rng, policy, jit_compile):
    keras.config.set_dtype_policy(policy)
    model, boxes = box_model(), random_boxes(rng, 16, 5).numpy()
    model.compile(keras.optimizers.Adam(0.01), [giou_loss, None], jit_compile=jit_compile)
    assert model.jit_compile == jit_compile
    losses = model.fit(boxes, [boxes + 1, boxes], epochs=20, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]


def test_dense_layers_save_and_export(rng, tmp_path):
    model, boxes = box_model(), random_boxes(rng, 2, 5)
    assert model.output_shape == [(None, 5, 4), (None, 5, 5)]
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    for loaded in (keras.saving.load_model(tmp_path / "model.keras"), exported.serve):
        tf.nest.map_structure(assert_close, list(loaded(boxes)), model(boxes))


def test_dense_layers_do_not_round_under_mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    boxes = np.float32([[[70.0, 0, 70.03, 1]]])
    assert_equal(tso.layers.BboxOverlaps()(boxes, boxes), [[[1]]])
    assert_equal(tso.layers.Concat()(tso.layers.Unpack(axis=1)(boxes)), boxes[:, 0])
    assert tso.layers.Concat()([boxes, np.float16(boxes)]).dtype == tf.float16
    assert tso.layers.Unpack(axis=1).compute_output_shape((None, 2, 7)) == [(None, 7)] * 2


def total(images):
    return tf.reduce_sum(tso.from_dense(images)["features"])


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


def count_into_a_variable():
    variable = tf.Variable(0.0)

    def count(images):
        variable.assign_add(total(images))

    return compiled(count)


NEEDS_A_GRID_OP = {
    "directly": lambda: compiled(total),
    "in a layer": lambda: compiled(tso.layers.FromDense()),
    "in an inner function": lambda: compiled(lambda x: tf.function(total)(x)),
    "inside a plain function": lambda: tf.function(compiled(total).__call__, autograph=False),
    "in a branch": lambda: compiled(
        lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: total(x), lambda: 0.0)
    ),
    "for a side effect": count_into_a_variable,
}


@pytest.mark.parametrize("where", NEEDS_A_GRID_OP)
def test_the_error_for_an_op_on_grids_starts_with_the_cure(where):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"^Pass `jit_compile=False`.*>From"):
        NEEDS_A_GRID_OP[where]()(tf.ones([1, 2, 2, 1]))


XLA_NEVER_SEES_THE_OP = {
    "unused": lambda x: (total(x), tf.reduce_sum(x))[1],
    "unused result of a call": lambda x: tf.function(
        lambda x: (total(x), tf.reduce_sum(x)), autograph=False
    )(x)[1],
    "unused argument": lambda x: tf.function(lambda _, x: tf.reduce_sum(x), autograph=False)(
        total(x), x
    ),
}


@pytest.mark.parametrize("why", XLA_NEVER_SEES_THE_OP)
def test_an_op_on_grids_that_xla_never_sees_is_no_error(why):
    assert_equal(compiled(XLA_NEVER_SEES_THE_OP[why])(tf.ones([1, 2, 2, 1])), 4)


def test_a_plain_function_may_mix_ops_on_grids_with_compiled_parts():
    double = compiled(lambda x: tso.concat([x, x], 0))
    assert_equal(tf.function(lambda x: total(double(x)), autograph=False)(tf.ones([1, 2, 2, 1])), 8)


def test_xla_in_one_thread_is_not_held_against_another():
    def trace_in_another_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: float(tf.function(total)(tf.ones([1, 2, 2, 1])))).result()

    assert_equal(compiled(trace_in_another_thread)(), 4)
