"""Runs examples, and shows which calls they make."""

import collections
import contextlib
import inspect

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops.ops.plumbing.library import raw_ops


def run_example(example, inputs):
    """A flat list of the example's results, then the gradients of the inputs that they use."""
    floats = [tensor for tensor in tf.nest.flatten(inputs) if tensor.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        results = tf.nest.flatten(example(inputs), expand_composites=True)
        # The sine gives each element a gradient of its own, where a plain sum would give ones.
        losses = [tf.sin(result) for result in results if result.dtype.is_floating]
    gradients = tape.gradient(losses, floats) if losses else []
    return results + [tf.convert_to_tensor(grad) for grad in gradients if grad is not None]


class _Recorder:
    """Stands in for the library, and passes each call on to it."""

    def __init__(self):
        self.library = tf.load_op_library(tso.library_path())
        self.calls = collections.defaultdict(list)

    def __getattr__(self, raw_name):
        op = getattr(self.library, raw_name)

        def record(*arguments, **attrs):
            call = inspect.signature(op).bind(*arguments, **attrs)
            call.apply_defaults()
            del call.arguments["name"]
            self.calls[raw_name].append(dict(call.arguments))
            return op(*arguments, **attrs)

        return record


@contextlib.contextmanager
def recorded_calls():
    """Yields a dict that fills with each raw op's calls. A call is a dict of its arguments."""
    recorder = _Recorder()
    with raw_ops.replaced_by(recorder):
        yield recorder.calls
