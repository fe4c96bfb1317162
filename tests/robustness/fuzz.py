"""Spoils valid calls of every raw op. Each must return or raise, and this process must live.

Arguments: a seed, and how many calls for each op. TFSO_FUZZ_VERBOSE=1 prints each call before it.
"""

import collections
import functools
import inspect
import json
import os
import sys

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.every_op import every_op, every_op_inputs
from tests.helpers import DTYPES, cap_memory
from tf_sparse_ops.ops.plumbing.library import raw_ops

INTEGERS = [0, 1, -1, -2, 2, 3, 7, 64, 4097, 2**31 - 1, -(2**31), 2**31, 2**32, 2**62, -(2**63)]
FLOATS = [0.0, -1.0, np.nan, np.inf, -np.inf, 1e-45, 1e-9, 3e9, 1e38, -1e300]
WORDS = ["", "valid", "same", "explicit", "sum", "mean", "max", "first", "last", "ciou", "iof"]
WORDS += ["active_mean", "window_mean"]
REFUSALS = (tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError)
# These come from TensorFlow's own checks of types and attributes.
REFUSALS += (ValueError, TypeError, tf.errors.NotFoundError)

seed, rounds = map(int, sys.argv[1:3])
rng = np.random.default_rng(seed)
if os.environ.get("TFSO_EMULATOR"):
    tf.load_op_library(os.environ["TFSO_EMULATOR"])
native = tf.load_op_library(tso.library_path())
valid_calls = collections.defaultdict(list)


class Recorder:
    def __getattr__(self, name):
        return functools.partial(self.record, name, getattr(native, name))

    def record(self, op_name, op, /, *arguments, **attrs):
        call = inspect.signature(op).bind(*arguments, **attrs)
        call.apply_defaults()
        valid_calls[op_name].append({k: v for k, v in call.arguments.items() if k != "name"})
        return op(*arguments, **attrs)


def pick(choices):
    return choices[rng.integers(len(choices))]


def with_other_values(array):
    if array.dtype == bool:
        return rng.random(array.shape) < 0.5
    extremes = np.array(INTEGERS if array.dtype.kind in "iu" else FLOATS)
    chosen = rng.random(array.shape) < pick([1.5 / max(1, array.size), 0.3, 1])
    values = rng.choice(extremes, pick([(), array.shape]))
    return np.where(chosen, np.asarray(values).astype(array.dtype), array)


def with_other_size(array):
    shape = list(array.shape or [1])
    axis = rng.integers(len(shape))
    shape[axis] = pick([0, 1, 2, 8, 37, shape[axis] + 1, max(0, shape[axis] - 1)])
    return np.resize(array, shape)


def vast_but_empty(array):
    shape = [pick([size, 2**31 - 1, 2**31, 2**40]) for size in array.shape or [1]]
    shape[rng.integers(len(shape))] = 0
    return np.zeros(shape, array.dtype) if np.prod(np.maximum(shape, 1.0)) < 2**59 else array


CHANGES = [with_other_values] * 6 + [with_other_size] * 3 + [vast_but_empty]
CHANGES += [np.flip, np.transpose, np.ravel, lambda a: a[None], lambda a: np.resize(a, ())]
CHANGES += [lambda a: rng.permutation(a) if a.ndim else a, lambda a: a + a.dtype.type(1)]


def spoiled(value, name):
    if tf.is_tensor(value):
        if value.shape.num_elements() == 0:  # Perhaps too vast for NumPy to work on.
            return value
        with np.errstate(all="ignore"):
            return tf.constant(np.asarray(pick(CHANGES)(np.asarray(value.numpy()))), value.dtype)
    if isinstance(value, list | tuple):
        parts = list(value) or [pick([1, tf.ones([2]), tf.ones([2], tf.int64)])]
        index = rng.integers(len(parts))
        changed = [*parts[:index], spoiled(parts[index], name), *parts[index + 1 :]]
        return pick([changed] * 5 + [parts[1:], parts + parts[:1]])
    if isinstance(value, bool):
        return not value
    if isinstance(value, str | bytes):
        return pick(WORDS)
    if name in ("N", "num"):  # TensorFlow itself makes a list this long.
        return pick([-1, 0, 1, 2, 9])
    return pick(FLOATS if isinstance(value, float) else INTEGERS)


def attempt(op, arguments, in_graph):
    try:
        if in_graph:  # Only the shape function runs, and sees the values as constants.
            with tf.Graph().as_default():
                op(**tf.nest.map_structure(as_node, arguments))
        else:
            op(**arguments)
    except REFUSALS:
        return "refused"
    return "returned"


def as_node(value):
    if not tf.is_tensor(value):
        return value
    if rng.random() < 0.7:
        return tf.constant(value.numpy())
    return tf.compat.v1.placeholder(value.dtype, pick([None, [None] * value.shape.rank]))


with raw_ops.replaced_by(Recorder()):
    for dtype in DTYPES:
        points, features = every_op_inputs(dtype)
        expected = every_op(points, features)
    cloud = tf.RaggedTensor.from_tensor(points)
    tso.from_coords(tf.cast(points * 999, tf.int32), None, reduce="unique")
    tso.voxelize(cloud, None, [1, 2])
cap_memory(1 << 30)

outcomes = collections.defaultdict(collections.Counter)
for name, calls in valid_calls.items():
    for index in range(rounds):
        arguments = dict(pick(calls))
        for _ in range(pick([1, 1, 1, 2, 3])):
            key = pick(list(arguments))
            arguments[key] = spoiled(arguments[key], key)
        if os.environ.get("TFSO_FUZZ_VERBOSE"):
            print(name, arguments, file=sys.stderr, flush=True)
        outcomes[name][attempt(getattr(native, name), arguments, index % 5 == 0)] += 1

for again, before in zip(every_op(points, features), expected, strict=True):
    np.testing.assert_array_equal(again, before)
print(json.dumps(outcomes))
