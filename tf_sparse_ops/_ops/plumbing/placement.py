"""Keeps on the host the arguments that a GPU kernel reads there, such as sizes and settings.

TensorFlow does that by itself only for int32. It makes any other tensor on the GPU, and copying it
back waits for all the work that is queued there.
"""

import contextlib
import functools
from typing import Any

import tensorflow as tf

_NO_SCOPE = contextlib.nullcontext()


@functools.cache
def gpu_is_visible() -> bool:
    """Not for use at import: once asked, TensorFlow ignores changes to CUDA_VISIBLE_DEVICES."""
    return bool(tf.config.get_visible_devices("GPU"))


def may_run_on_gpu() -> bool:
    """A graph always may, since it can be saved and loaded on another machine."""
    return not tf.executing_eagerly() or gpu_is_visible()


def on_host() -> contextlib.AbstractContextManager[Any]:
    """A scope for making such arguments. Data that an op reads in it is copied to the host."""
    return tf.device("/CPU:0") if may_run_on_gpu() else _NO_SCOPE


def host_argument(value: Any, dtype: tf.DType) -> Any:
    """Numbers, or a list that may hold scalar tensors, in the form to pass to an op."""
    if not may_run_on_gpu():
        return value  # The op converts it sooner than Python could.
    with on_host():
        return tf.convert_to_tensor(value, dtype)
