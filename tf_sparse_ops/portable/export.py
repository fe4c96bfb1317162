"""Exporting with the stock forms in place of the ops."""

import contextlib
import functools
import os
import threading
import types
from collections.abc import Iterator
from typing import Any
from unittest import mock

import keras
import tensorflow as tf

from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.portable.arrays import concat
from tf_sparse_ops.portable.boxes import bbox_overlaps
from tf_sparse_ops.portable.grids import (
    algebra,
    batch_norm,
    dense,
    grid,
    pool,
    sparse_conv,
    table,
)
from tf_sparse_ops.portable.points import features, voxelize

_MODULES = (
    algebra,
    batch_norm,
    bbox_overlaps,
    concat,
    dense,
    grid,
    features,
    pool,
    table,
    sparse_conv,
    voxelize,
)
STOCK_FORMS = types.SimpleNamespace(
    **{
        name: tf.autograph.experimental.do_not_convert(form)
        for module in _MODULES
        for name, form in vars(module).items()
        if name.startswith("sparse_ops_")
    }
)
_EXPORTING = threading.Lock()


def export_portable(model: keras.Model, path: str | os.PathLike[str], **export_kwargs: Any) -> None:
    """As `model.export`, but the SavedModel holds only stock ops, and loads without this package.

    It serves where a custom op cannot be loaded, as in stock TF Serving, and is a few times slower.

    Args:
        model: Any Keras model of this package's layers and functions.
        path: The folder to write.
        export_kwargs: For `model.export`, such as `input_signature`.

    >>> points = keras.Input((None, 3))
    >>> model = keras.Model(points, tso.layers.GlobalPool("sum")(tso.layers.Voxelize(1)(points)[0]))
    >>> path = tempfile.mkdtemp()
    >>> tso.export_portable(model, path, verbose=False)
    >>> tf.saved_model.load(path).serve(np.zeros((1, 5, 3), np.float32)).numpy().tolist()
    [[1.0]]
    """
    if export_kwargs.get("format", "tf_saved_model") != "tf_saved_model":
        raise ValueError(f"`format` must be tf_saved_model, but is {export_kwargs['format']!r}.")
    with raw_ops.replaced_by(STOCK_FORMS), _tracing_afresh():
        model.export(path, **export_kwargs)

    graph_file = tf.io.gfile.join(os.fspath(path), tf.saved_model.SAVED_MODEL_FILENAME_PB)
    with tf.io.gfile.GFile(graph_file, "rb") as file:
        is_portable = b"SparseOps>" not in file.read()
    if not is_portable:
        tf.io.gfile.remove(graph_file)
        raise ValueError(
            "The model calls a graph that was traced with this package's ops, such as a loaded "
            "SavedModel or a concrete function. Export the Keras model that it came from."
        )


@contextlib.contextmanager
def _tracing_afresh() -> Iterator[None]:
    """In this thread, calls of a `tf.function` go to a copy of it.

    The original would bring its native trace along, or keep a portable one. Running functions
    eagerly would avoid that too, but it turns off AutoGraph and input signatures.
    """
    kind, thread = type(tf.function(lambda: None)), threading.get_ident()
    call = kind.__call__

    @functools.cache
    def copy_of(function: Any) -> Any:
        return tf.function(function.python_function, function.input_signature)

    def call_copy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(
            copy_of(function) if threading.get_ident() == thread else function, *args, **kwargs
        )

    with _EXPORTING, mock.patch.object(kind, "__call__", call_copy):
        yield
