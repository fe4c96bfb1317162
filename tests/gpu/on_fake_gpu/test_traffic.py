"""Counts the copies to the host and the waits, either of which leaves a GPU idle."""

import functools
import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.fake_gpu.journal import on_gpu, recording
from tests.gpu.on_fake_gpu.traffic_cases import MORE_CALLS
from tests.helpers import normal, with_gradients
from tf_sparse_ops._ops.grids.grid import new_grid
from tf_sparse_ops._ops.records.index import examples_in_one_dtype, records_by_type
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.record import traffic_of
from tf_sparse_ops._ops.records.running import run_example

eager_and_traced = pytest.mark.parametrize("traced", [False, True], ids=["eager", "traced"])
CALLS = examples_in_one_dtype(tf.float32) | dict.fromkeys(MORE_CALLS, tf.float32)


def inputs_from_ops(dtype):
    """The examples' inputs, placed where earlier ops on the GPU would have left them."""
    return on_gpu(make_inputs(dtype))


@functools.cache
def journal_of(call, traced):
    def run(x):
        x = x._replace(grid=new_grid(**x.grid), other_grid=new_grid(**x.other_grid))
        return run_example(call, x)

    if traced:
        run = tf.function(run, [inputs_from_ops(CALLS[call]).signature()], autograph=False)
    run(inputs_from_ops(CALLS[call]))  # A first call also copies constants.
    inputs = inputs_from_ops(CALLS[call])
    with recording() as journal:
        run(inputs)
    return journal


@eager_and_traced
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_a_function_and_its_gradient_keep_their_data_on_the_gpu(call, traced):
    journal, allowed = journal_of(call, traced), traffic_of(call)
    assert journal.of("launch", "stock_op")
    downloads = journal.of("stock_download")
    assert sum(event.size for event in downloads) <= allowed.downloaded_bytes, downloads
    assert len(journal.of("wait")) <= allowed.waits, journal.of("wait")


def test_the_ops_that_wait_are_those_whose_records_say_so():
    events = [event for call in CALLS for event in journal_of(call, False).of("wait")]
    waiting = {event.op.rpartition(":")[2] for event in events}
    assert waiting == {op_type for op_type, record in records_by_type().items() if record.waits}


def test_every_public_function_of_an_op_is_counted(monkeypatch):
    # `plumbing` has the settings, which take no tensor.
    homes = tuple(f"tf_sparse_ops._ops.{name}" for name in ("arrays", "boxes", "grids", "points"))
    functions = inspect.getmembers(tso, inspect.isfunction)
    uncalled = {name for name, function in functions if function.__module__.startswith(homes)}

    def noting(name, function):
        def call(*arguments, **options):
            uncalled.discard(name)
            return function(*arguments, **options)

        return call

    for name in uncalled:
        monkeypatch.setattr(tso, name, noting(name, getattr(tso, name)))
    with tf.device("/CPU:0"):
        for call, dtype in CALLS.items():
            call(make_inputs(dtype))
    assert not uncalled, f"Call {uncalled} in an example of an op's record."


@pytest.fixture(scope="module")
def unet():
    """Five levels, from points to points."""
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))
    grid, site = tso.layers.Voxelize(0.1)(points, features)
    grid = tso.models.UNet([4] * 5)(grid)
    return keras.Model([points, features], tso.layers.ToPoints()(grid, site))


@eager_and_traced
@pytest.mark.parametrize("training", [False, True], ids=["inference", "training"])
def test_a_unet_waits_once_for_each_level_and_twice_more(unet, rng, traced, training):
    def run(inputs):
        with tf.GradientTape() as tape:
            output = unet(inputs, training=training)
        return tape.gradient(output, unet.trainable_weights) if training else output

    inputs = on_gpu([tf.constant(rng.uniform(0, 3, (1, 30, 3))), normal(rng, (1, 30, 4))])
    if traced:
        signature = [tf.TensorSpec([None, None, x.shape[-1]], x.dtype) for x in inputs]
        run = tf.function(run, [signature])
    run(inputs)
    with recording() as journal:
        run(inputs)
    assert len(journal.waits) == 7, journal.waits


@pytest.mark.parametrize("count", [2, 500])
def test_concat_and_unpack_take_one_launch_each(rng, count):
    value = normal(rng, (5, count, 3))
    with recording() as journal:
        tso.concat(tso.unpack(value, axis=1), 1)
    assert len(journal.of("launch")) == 2


def test_empty_input_launches_nothing():
    def everything(features, kernel):
        grid, site = tso.voxelize(np.zeros((0, 2)), features, 1.0)
        coarse = tso.conv(tso.submanifold_conv(grid, kernel), kernel, strides=2)
        points = tso.to_points(tso.conv_transpose(coarse, kernel, strides=2, target=grid), site)
        boxes = tso.concat(tso.unpack(tf.reshape(points, [0, 2, 4]), axis=1), 0)
        return tso.bbox_overlaps(boxes, tf.ones([3, 4]))

    with recording() as journal:
        with_gradients(everything, [tf.zeros([0, 8]), tf.ones([3, 3, 8, 8])], np.ones)
    assert journal.of("op")
    assert not journal.of("launch", "wait")
