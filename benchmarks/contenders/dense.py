"""The dense ops, ours or stock. One process serves both, so that small cases compare fairly."""

import keras
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks.contenders.ceilings import SGEMM_SIZE
from benchmarks.workloads import boxes, random


def _call(function, inputs, traced):
    if traced:
        function = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return lambda: function(*inputs)


def concat(ours, traced, shapes, axis):
    function = tso.concat if ours else tf.concat
    return _call(
        lambda *values: function(values, axis), [tf.constant(random(*s)) for s in shapes], traced
    )


def unpack(ours, traced, shapes, axis):
    function = tso.unpack if ours else tf.unstack
    return _call(
        lambda value: function(value, axis=axis), [tf.constant(random(*shapes[0]))], traced
    )


def iou(ours, jit_compile, counts):
    def stock(first, second):
        return keras.utils.bounding_boxes.compute_iou(first, second, "xyxy")

    function = tf.function(tso.bbox_overlaps if ours else stock, jit_compile=jit_compile)
    first, second = (tf.constant(boxes(count)) for count in counts)
    # Taking a `memoryview` waits for the result, without the copy that `numpy()` would make.
    return lambda: memoryview(function(first, second))


def sgemm():
    a, b = tf.unstack(random(2, SGEMM_SIZE, SGEMM_SIZE))
    return lambda: tf.matmul(a, b)
