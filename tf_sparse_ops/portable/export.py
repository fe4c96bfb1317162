"""Exporting with the stock forms in place of the ops."""

import os
import types
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.ops.library import raw_ops
from tf_sparse_ops.portable import (
    algebra,
    batch_norm,
    bbox_overlaps,
    concat,
    dense,
    grid,
    points,
    pool,
    rulebook,
    sparse_conv,
    voxelize,
)

_MODULES = (algebra, batch_norm, bbox_overlaps, concat, dense, grid, points, pool, rulebook)
STOCK_FORMS = types.SimpleNamespace(
    **{
        name: tf.autograph.experimental.do_not_convert(form)
        for module in (*_MODULES, sparse_conv, voxelize)
        for name, form in vars(module).items()
        if name.startswith("sparse_ops_")
    }
)


def export_portable(model: keras.Model, path: str | os.PathLike[str], **export_kwargs: Any) -> None:
    """As `model.export`, but the SavedModel holds only stock ops, and loads without this package.

    It serves where a custom op cannot be loaded, as in stock TF Serving, and is a few times slower.
    While it exports, `tf.function`s run as plain Python in the whole process.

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
    # An inner `tf.function` would bring its native trace along, or keep a portable one.
    was_eager = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        with raw_ops.replaced_by(STOCK_FORMS):
            model.export(path, **export_kwargs)
    finally:
        tf.config.run_functions_eagerly(was_eager)

    graph_file = tf.io.gfile.join(os.fspath(path), tf.saved_model.SAVED_MODEL_FILENAME_PB)
    with tf.io.gfile.GFile(graph_file, "rb") as file:
        is_portable = b"SparseOps>" not in file.read()
    if not is_portable:
        tf.io.gfile.remove(graph_file)
        raise ValueError(
            "The model calls a graph that was traced with this package's ops, such as a loaded "
            "SavedModel or a concrete function. Export the Keras model that it came from."
        )
