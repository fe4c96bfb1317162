"""`tso.export_onnx`: traces a model, translates the graph, and writes the file."""

import contextlib
import importlib.util
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from tf_sparse_ops._deploy.onnx.interface import trace_for_export
from tf_sparse_ops._graphs.xla_support import our_op_types
from tf_sparse_ops._loops.recognition import has_code_of_its_own, has_our_parts
from tf_sparse_ops.io.files import replacing


def export_onnx(
    model: keras.Model, path: str | os.PathLike[str], *, input_signature: Any = None
) -> None:
    """Writes a model's inference as an ONNX file, which ONNX Runtime runs without TensorFlow.

    The runtime needs this package's ops, from `tso.library_path("onnxruntime")`. The file's inputs
    and outputs are the model's, in order and by name. `model.export(path, format="onnx")` does the
    same for a model with our layers or ops. It needs the extra `onnx`.
    [Deployment](deployment.md#onnx) has the details.

    A model with an op that cannot be translated gets a `ValueError` that names the op and its
    layer. If the export fails, a file that was at `path` stays as it was.

    Args:
        model: A built Keras model.
        path: The file to write.
        input_signature: As for `model.export`: a list that holds the model's argument, with a
            `tf.TensorSpec` for each tensor and `None` for each open size. A subclassed model of
            your own needs it, and for any other it overrides the declared inputs.

    >>> points = keras.Input((None, 3), name="points")
    >>> model = keras.Model(points, tso.layers.GlobalPool("sum")(tso.layers.Voxelize(1)(points)[0]))
    >>> tso.export_onnx(model, tempfile.mkdtemp() + "/model.onnx")
    """
    if importlib.util.find_spec("onnx") is None:
        raise ImportError('Exporting to ONNX needs the extra `onnx`: pip install ".[onnx]".')
    from tf_sparse_ops._deploy.onnx.model_file import model_file

    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(f"{target} is a folder. Name the file to write, as in model.onnx.")
    contents = model_file(trace_for_export(model, input_signature))
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as unfinished:
        unfinished.write_bytes(contents)


def export_model(
    method: Callable[..., Any], model: keras.Model, /, *args: Any, **kwargs: Any
) -> Any:
    """Wraps `Model.export`, whose own ONNX file would hold our ops in a form that nothing loads."""
    arguments = inspect.signature(method).bind(model, *args, **kwargs).arguments
    signature = arguments.get("input_signature")
    if arguments.get("format") != "onnx" or not _uses_our_ops(model, signature):
        return method(model, *args, **kwargs)
    if arguments.get("kwargs"):
        raise TypeError(
            "`tso.export_onnx` exports a model with this package's ops, and does not take "
            f"{sorted(arguments['kwargs'])}."
        )
    export_onnx(model, arguments["filepath"], input_signature=signature)
    if arguments.get("verbose") in (None, True):
        print(f"Saved an ONNX model at {os.fspath(arguments['filepath'])!r}.")
    return None


def _uses_our_ops(model: keras.Model, signature: Any) -> bool:
    if has_our_parts(model):
        return True
    if not model.built or not has_code_of_its_own(model):
        return False
    # If it cannot be traced, that is for Keras's own export to report.
    with contextlib.suppress(Exception):
        traced = trace_for_export(model, signature, may_assume=True)
        return bool(our_op_types(traced.function.graph))
    return False
