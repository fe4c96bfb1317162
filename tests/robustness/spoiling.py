"""Spoils the arguments of valid calls of raw ops, for the fuzzers of both hosts."""

import numpy as np
import tensorflow as tf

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


def run_every_example():
    return [
        result
        for example, dtypes in examples().items()
        for dtype in dtypes
        for result in run_example(example, make_inputs(dtype))
    ]


class Spoiler:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, choices):
        """One at random. A choice that is listed several times is that much more likely."""
        return choices[self.rng.integers(len(choices))]

    def with_other_values(self, array):
        """A few, a third or all of the elements become extremes: one for all, or each its own."""
        if array.dtype == bool:
            return self.rng.random(array.shape) < 0.5
        extremes = np.array(INTEGERS if array.dtype.kind in "iu" else FLOATS)
        chosen = self.rng.random(array.shape) < self.pick([1.5 / max(1, array.size), 0.3, 1])
        values = self.rng.choice(extremes, self.pick([(), array.shape]))
        return np.where(chosen, np.asarray(values).astype(array.dtype), array)

    def with_other_size(self, array):
        shape = list(array.shape or [1])
        axis = self.rng.integers(len(shape))
        shape[axis] = self.pick([0, 1, 2, 8, 37, shape[axis] + 1, max(0, shape[axis] - 1)])
        return np.resize(array, shape)

    def vast_but_empty(self, array):
        """Sizes that overflow an index, in an array that needs no memory since one size is 0."""
        shape = [self.pick([size, 2**31 - 1, 2**31, 2**40]) for size in array.shape or [1]]
        shape[self.rng.integers(len(shape))] = 0
        if np.prod(np.maximum(shape, 1.0)) >= 2**59:  # NumPy refuses such a shape even when empty.
            return array
        return np.zeros(shape, array.dtype)

    def _changed(self, array):
        changes = [self.with_other_values] * 6 + [self.with_other_size] * 3 + [self.vast_but_empty]
        changes += [np.flip, np.transpose, np.ravel, lambda a: a[None], lambda a: np.resize(a, ())]
        changes += [
            lambda a: self.rng.permutation(a) if a.ndim else a,
            lambda a: a + a.dtype.type(1),
        ]
        return self.pick(changes)(array)

    def spoiled(self, value, name):
        if tf.is_tensor(value):
            if value.shape.num_elements() == 0:  # Perhaps too vast for NumPy to work on.
                return value
            with np.errstate(all="ignore"):
                return tf.constant(
                    np.asarray(self._changed(np.asarray(value.numpy()))), value.dtype
                )
        if isinstance(value, list | tuple):
            # An empty list is an optional input that was left out, so it gets something to spoil.
            parts = list(value) or [self.pick([1, tf.ones([2]), tf.ones([2], tf.int64)])]
            index = self.rng.integers(len(parts))
            changed = [*parts[:index], self.spoiled(parts[index], name), *parts[index + 1 :]]
            return self.pick([changed] * 5 + [parts[1:], parts + parts[:1]])
        if isinstance(value, bool):
            return not value
        if isinstance(value, str | bytes):
            return self.pick(WORDS)
        if name in ("N", "num"):  # TensorFlow itself makes a list this long.
            return self.pick([-1, 0, 1, 2, 9])
        return self.pick(FLOATS if isinstance(value, float) else INTEGERS)

    def spoiled_call(self, valid):
        """The same arguments, with one to three of them changed."""
        arguments = dict(valid)
        for _ in range(self.pick([1, 1, 1, 2, 3])):
            key = self.pick(list(arguments))
            arguments[key] = self.spoiled(arguments[key], key)
        return arguments
