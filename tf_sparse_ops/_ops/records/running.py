"""Runs an example with its gradients."""

import tensorflow as tf

from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import Example


def run_example(example: Example, inputs: Inputs) -> list[tf.Tensor]:
    """A flat list of the example's results, then the gradients of the inputs that they use."""
    floats = [tensor for tensor in tf.nest.flatten(inputs) if tensor.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        results = tf.nest.flatten(example(inputs), expand_composites=True)
        # The sine gives each element a gradient of its own, where a plain sum would give ones.
        losses = [tf.sin(result) for result in results if result.dtype.is_floating]
    gradients = tape.gradient(losses, floats) if losses else []
    return results + [tf.convert_to_tensor(grad) for grad in gradients if grad is not None]
