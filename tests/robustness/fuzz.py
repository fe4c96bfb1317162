"""Spoils valid calls of every raw op. Each must return or raise, and this process must live.

The valid calls are those that the records' examples make. A spoiled one has from one to three
arguments changed. At the end the examples must still give the same bits, which shows that no call
damaged memory or other state. It prints the library's path and each op's outcomes, as JSON.

Arguments: a seed, and how many calls for each op. TFSO_FUZZ_VERBOSE=1 prints each call before it.
"""

import collections
import json
import os
import sys

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import cap_memory
from tests.helpers.recording import recorded_calls
from tf_sparse_ops._ops.records.index import examples
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

INTEGERS = [0, 1, -1, -2, 2, 3, 7, 64, 4097, 2**31 - 1, -(2**31), 2**31, 2**32, 2**62, -(2**63)]
FLOATS = [0.0, -1.0, np.nan, np.inf, -np.inf, 1e-45, 1e-9, 3e9, 1e38, -1e300]
WORDS = ["", "valid", "same", "explicit", "sum", "mean", "max", "first", "last", "ciou", "iof"]
WORDS += ["active_mean", "window_mean"]
REFUSALS = (tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError)
# These come from TensorFlow's own checks of types and attributes.
REFUSALS += (ValueError, TypeError, tf.errors.NotFoundError)

seed, rounds = map(int, sys.argv[1:3])
rng = np.random.default_rng(seed)
native = tf.load_op_library(tso.library_path())


def pick(choices):
    """One at random. A choice that is listed several times is that much more likely."""
    return choices[rng.integers(len(choices))]


def with_other_values(array):
    """A few, a third or all of the elements become extremes: all the same one, or each its own."""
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
    """Sizes that overflow an index, in an array that needs no memory since one size is 0."""
    shape = [pick([size, 2**31 - 1, 2**31, 2**40]) for size in array.shape or [1]]
    shape[rng.integers(len(shape))] = 0
    if np.prod(np.maximum(shape, 1.0)) >= 2**59:  # NumPy refuses such a shape even when empty.
        return array
    return np.zeros(shape, array.dtype)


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
        # An empty list is an optional input that was left out, so it gets something to spoil.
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
    """A tensor becomes a constant, or a placeholder of unknown sizes or unknown rank."""
    if not tf.is_tensor(value):
        return value
    if rng.random() < 0.7:
        return tf.constant(value.numpy())
    return tf.compat.v1.placeholder(value.dtype, pick([None, [None] * value.shape.rank]))


def run_every_example():
    return [
        result
        for example, dtypes in examples().items()
        for dtype in dtypes
        for result in run_example(example, make_inputs(dtype))
    ]


with recorded_calls() as valid_calls:
    expected = run_every_example()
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
        outcome = attempt(getattr(native, name), arguments, in_graph=index % 5 == 0)
        outcomes[name][outcome] += 1

for again, before in zip(run_every_example(), expected, strict=True):
    assert again.numpy().tobytes() == before.numpy().tobytes()
print(json.dumps({"library": tso.library_path(), "outcomes": outcomes}))
