"""Shows which raw ops a piece of code calls, and with what."""

import collections
import contextlib
import inspect

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.plumbing.library import raw_ops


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
