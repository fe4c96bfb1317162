"""Exporting with the stock forms in place of the ops."""

import contextlib
import functools
import importlib
import os
import pkgutil
import threading
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._deploy import portable
from tf_sparse_ops._deploy.portable.replace_model import replacing_model
from tf_sparse_ops._ops.plumbing.library import raw_ops


class _StockForms:
    """Has, as attributes, every function named `sparse_ops_...` in this package's folders."""

    def __init__(self) -> None:
        for module in pkgutil.walk_packages(portable.__path__, f"{portable.__name__}."):
            if module.name == __name__:
                continue
            for name, form in vars(importlib.import_module(module.name)).items():
                if name.startswith("sparse_ops_"):
                    setattr(self, name, tf.autograph.experimental.do_not_convert(form))


STOCK_FORMS = _StockForms()
_EXPORTING = threading.Lock()


def export_portable(model: keras.Model, path: str | os.PathLike[str], **export_kwargs: Any) -> None:
    """As `model.export`, but the SavedModel holds only stock ops, and loads without this package.

    Use it where a custom op cannot be loaded, as in stock TF Serving. A portable U-Net takes about
    five times as long as a native one, and a detector about ten times. If the export fails or is
    interrupted, a model that was at `path` stays as it was.

    Args:
        model: Any Keras model of this package's layers and functions.
        path: The folder to write.
        export_kwargs: Arguments for `model.export`, such as `input_signature`.

    >>> points = keras.Input((None, 3))
    >>> model = keras.Model(points, tso.layers.GlobalPool("sum")(tso.layers.Voxelize(1)(points)[0]))
    >>> path = tempfile.mkdtemp()
    >>> tso.export_portable(model, path, verbose=False)
    >>> tf.saved_model.load(path).serve(np.zeros((1, 5, 3), np.float32)).numpy().tolist()
    [[1.0]]
    """
    if export_kwargs.get("format", "tf_saved_model") != "tf_saved_model":
        raise ValueError(f"`format` must be tf_saved_model, but is {export_kwargs['format']!r}.")
    verbose = export_kwargs.pop("verbose", None)
    with replacing_model(os.fspath(path)) as unfinished:
        with _tracing_afresh(), raw_ops.replaced_by(STOCK_FORMS):
            model.export(unfinished, verbose=False, **export_kwargs)
        _require_only_stock_ops(unfinished)
    if verbose or verbose is None:  # Keras's own report would name the unfinished folder.
        print(f"Saved a portable model at {os.fspath(path)!r}.")


def _require_only_stock_ops(folder: str) -> None:
    graph_file = tf.io.gfile.join(folder, tf.saved_model.SAVED_MODEL_FILENAME_PB)
    with tf.io.gfile.GFile(graph_file, "rb") as file:
        if b"SparseOps>" in file.read():
            raise ValueError(
                "The model calls a graph that was traced with this package's ops, such as a loaded "
                "SavedModel or a concrete function. Export the Keras model that it came from."
            )


@contextlib.contextmanager
def _tracing_afresh() -> Iterator[None]:
    """In this thread, each call of a `tf.function` goes to a copy of it that has no traces yet.

    A user's `tf.function` inside the model would otherwise bring its native trace into the export,
    or keep a portable trace for later native calls. This patches TensorFlow's class for the length
    of the export because TensorFlow offers nothing else: a caller cannot add to the key of a trace,
    and the functions, which may be globals or closures, cannot be found beforehand.
    `run_functions_eagerly` would skip the traces, but it acts on all threads, and turns off
    AutoGraph and input signatures.

    To find lookup tables, Keras also traces the default signature of the model and of each model
    inside it, and throws those traces away. They get the native ops, which trace many times faster.
    """
    native = raw_ops.source()
    function_class, thread = type(tf.function(lambda: None)), threading.get_ident()

    @functools.cache
    def copy_of(function: Any) -> Any:
        return tf.function(function.python_function, function.input_signature)

    def call_copy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() == thread:
            function = copy_of(function)
        return original_call(function, *args, **kwargs)

    def trace(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_thrown_away = function.name == "serving_default" and threading.get_ident() == thread
        with raw_ops.replaced_by(native) if is_thrown_away else contextlib.nullcontext():
            return original_trace(function, *args, **kwargs)

    with _EXPORTING:
        original_call, original_trace = (
            function_class.__call__,
            function_class.get_concrete_function,
        )
        function_class.__call__, function_class.get_concrete_function = call_copy, trace
        try:
            yield
        finally:
            function_class.__call__ = original_call
            function_class.get_concrete_function = original_trace
