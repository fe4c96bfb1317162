"""Takes gradients, and checks them against finite differences."""

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers.comparing import numbers


def with_gradients(function, inputs, upstream):
    """Returns `function(*inputs)` and its gradients. `upstream` may be a function of the shape."""
    inputs = [tf.convert_to_tensor(value) for value in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    values = output["features"] if isinstance(output, dict) else output
    upstream = tf.cast(upstream(values.shape) if callable(upstream) else upstream, values.dtype)
    return output, tape.gradient(values, inputs, upstream)


def check_gradients(function, inputs, seed=0):
    """Compares float64 gradients with central differences along random directions."""
    rng = np.random.default_rng(seed)
    inputs = [numbers(value) for value in inputs]
    upstream = rng.standard_normal(function(*map(tf.constant, inputs)).shape)
    _, grads = with_gradients(function, inputs, upstream)
    for index, grad in enumerate(grads):
        for _ in range(2):
            step = 1e-6 * rng.standard_normal(inputs[index].shape)
            ends = []
            for sign in (1, -1):
                moved = [x + sign * step if i == index else x for i, x in enumerate(inputs)]
                ends.append(np.sum(function(*map(tf.constant, moved)).numpy() * upstream))
            difference = (ends[0] - ends[1]) / 2
            assert np.sum(numbers(grad) * step) == pytest.approx(difference, rel=1e-6, abs=1e-12)


def check_second_derivatives(function, inputs):
    """The sine makes them nonzero even where `function` is linear."""

    def gradient(*inputs):
        _, grads = with_gradients(lambda *x: tf.sin(function(*x)), inputs, np.ones)
        return tf.concat([tf.reshape(grad, [-1]) for grad in grads], 0)

    check_gradients(gradient, inputs)
