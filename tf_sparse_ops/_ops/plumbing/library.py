"""Finds and loads the compiled op library."""

import contextlib
import contextvars
import ctypes
import functools
import json
import pkgutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.placement import gpu_is_visible
from tf_sparse_ops._ops.plumbing.xla_error import check_trace_when_it_ends

_FILE_NAME = "libtf_sparse_ops.so"
_FILE_NAMES = {"tensorflow": _FILE_NAME, "onnxruntime": "libtf_sparse_ops_onnxruntime.so"}
_REBUILD = "pip install --no-build-isolation --force-reinstall --no-deps ."


def _find_library() -> Path:
    # Run from a checkout, these sources hide the installed package, which has the library.
    for folder in pkgutil.extend_path([str(Path(__file__).parents[2])], "tf_sparse_ops"):
        if (Path(folder) / _FILE_NAME).exists():
            return Path(folder) / _FILE_NAME
    raise ImportError(f"{_FILE_NAME} is not built. Run `pip install .` in the source folder.")


def _require_same_tensorflow(built: str) -> None:
    """TensorFlow's C++ interface changes with each minor version."""
    major, minor = built.split(".")[:2]
    if tf.__version__.split(".")[:2] != [major, minor]:
        raise ImportError(
            f"tf_sparse_ops was built for TensorFlow {built}, but {tf.__version__} is installed. "
            f'Run `pip install "tensorflow=={major}.{minor}.*"`, or rebuild in the source folder '
            f"with `{_REBUILD}`."
        )


@functools.cache
def _warn_if_built_without_the_gpu() -> None:
    """Runs before the first op. At import, looking for GPUs would come before the user's setup."""
    if build_info()["cuda"] is None and gpu_is_visible():
        warnings.warn(
            "TensorFlow sees a GPU, but tf_sparse_ops was built without GPU kernels, so its ops "
            "will run on the CPU. Put nvcc 12 or 13 on PATH, and reinstall it with TFSO_CUDA=ON.",
            stacklevel=3,
        )


class _RawOps:
    """The library's ops as attributes, such as `raw_ops.sparse_ops_concat`.

    Every call of an op goes through this object, so that a portable export can swap them all.
    """

    def __init__(self, native: Any) -> None:
        self._source = contextvars.ContextVar("ops", default=native)

    def __getattribute__(self, name: str) -> Any:
        # `__getattr__` would first pay for a failed lookup, in every eager call of an op.
        if not name.startswith("sparse_ops_"):
            return object.__getattribute__(self, name)
        _warn_if_built_without_the_gpu()
        if not tf.executing_eagerly():
            check_trace_when_it_ends()
        return getattr(object.__getattribute__(self, "_source").get(), name)

    def source(self) -> Any:
        """What this thread takes the ops from."""
        return self._source.get()

    @contextlib.contextmanager
    def replaced_by(self, source: Any) -> Iterator[None]:
        """Takes the ops from `source`, which must be hashable, in this thread alone."""
        token = self._source.set(source)
        try:
            yield
        finally:
            self._source.reset(token)


_path = _find_library()
_built_for = _path.with_name("tensorflow_version.txt").read_text()
_require_same_tensorflow(_built_for)
raw_ops = _RawOps(tf.load_op_library(str(_path)))


def library_path(runtime: str = "tensorflow") -> str:
    """The shared library that gives a runtime this package's ops.

    Args:
        runtime: `"tensorflow"`, for `tf.load_op_library` or `TF_LoadLibrary`. Or `"onnxruntime"`,
            for `register_custom_ops_library`. That one needs no other file of the package, so it
            can be copied to a machine that has neither TensorFlow nor Python.

    >>> tso.library_path().endswith(".so")
    True
    """
    return str(_path.with_name(_FILE_NAMES[checked_choice(runtime, "runtime", tuple(_FILE_NAMES))]))


def build_info() -> dict[str, Any]:
    """What was built, and what this machine runs.

    Returns:
        `tensorflow`, the version built against; `cpu_isas`, the instruction sets that this machine
        has kernels for, fastest last; `cpu_isa`, the one in use; `cuda`, the version that the GPU
        kernels were built with, or `None`; `cuda_architectures`, their compute capabilities; and
        `gpu_problem`, which is `None` until an op has met a GPU that cannot run them, and then says
        why.

    >>> "baseline" in tso.build_info()["cpu_isas"]
    True
    """
    library = ctypes.CDLL(str(_path))
    library.TfSparseOpsBuildInfo.restype = ctypes.c_char_p
    library.TfSparseOpsGpuProblem.restype = ctypes.c_char_p
    return {
        "tensorflow": _built_for,
        **json.loads(library.TfSparseOpsBuildInfo()),
        "gpu_problem": library.TfSparseOpsGpuProblem().decode() or None,
    }
