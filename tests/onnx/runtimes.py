"""The oldest and the newest ONNX Runtime, each in a process of its own, and checks on both."""

import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal
from tf_sparse_ops._deploy.onnx.interface import TracedExport
from tf_sparse_ops._deploy.onnx.model_file import model_file

OLDEST = Path(sys.prefix, "onnxruntime-oldest")  # `make` installs it there.


class Runtime:
    def __init__(self, library=None, **environment):
        command = [
            sys.executable,
            "-P",
            Path(__file__).with_name("server.py"),
            library or tso.library_path("onnxruntime"),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=os.environ | environment, **pipes)

    def ask(self, *request):
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        assert self._process.stdout.peek(), f"The runtime ended with {self._process.wait()}."
        return pickle.load(self._process.stdout)

    @property
    def is_alive(self):
        return self._process.poll() is None

    def run(self, contents, feeds, threads=2, optimizes=True):
        """For each list of inputs, the list of outputs, or the text of an error."""
        arrays = [[np.asarray(value) for value in inputs] for inputs in feeds]
        return self.ask("results_of", contents, arrays, threads, optimizes)


@functools.cache
def _started():
    assert OLDEST.exists(), "Run `make venv`, which installs the oldest ONNX Runtime."
    return {"oldest": Runtime(PYTHONPATH=str(OLDEST)), "newest": Runtime()}


def runtimes():
    if not all(runtime.is_alive for runtime in _started().values()):
        _started.cache_clear()
    return _started()


def file_of(function, specs):
    """The bytes of an ONNX file for a function from flat inputs to outputs in any nesting."""
    traced = tf.function(lambda *x: tf.nest.flatten(function(*x), True), autograph=False)
    concrete = traced.get_concrete_function(*specs)
    names = [
        [f"{kind}_{i}" for i in range(len(ends))]
        for kind, ends in (("input", specs), ("output", concrete.outputs))
    ]
    return model_file(TracedExport(keras.Model(name="function"), concrete, *names))


def check_file(contents, feeds, expected, *, exact=False, tolerance=1e-5):
    """`expected` has TensorFlow's outputs for each list of inputs."""
    for name, runtime in runtimes().items():
        for case, (results, wanted) in enumerate(
            zip(runtime.run(contents, feeds), expected, strict=True)
        ):
            where = f"Case {case}, in the {name} runtime"
            assert not isinstance(results, str), f"{where}: {results}"
            for index, pair in enumerate(zip(results, tf.nest.flatten(wanted, True), strict=True)):
                try:
                    _check_output(pair[0], np.asarray(pair[1]), exact, tolerance)
                except AssertionError as error:
                    error.add_note(f"{where}, output {index}.")
                    raise


def _check_output(actual, expected, exact, tolerance):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), actual.shape
    if exact:
        assert actual.tobytes() == expected.tobytes()
    elif expected.dtype.kind == "f" and not np.isnan(expected).all():
        assert_close(actual, expected, tolerance, equal_nan=True)
    else:
        assert_equal(actual, expected)


def check_model(model, path, batches, *, exact=False, tolerance=1e-5, **options):
    """Exports a model whose outputs are a tensor or a list of them."""
    tso.export_onnx(model, path, **options)
    feeds = [tf.nest.flatten(batch) for batch in batches]
    check_file(
        path.read_bytes(),
        feeds,
        [model(batch) for batch in batches],
        exact=exact,
        tolerance=tolerance,
    )


def check_refused(contents, inputs, message):
    for runtime in runtimes().values():
        [result] = runtime.run(contents, [inputs])
        if not isinstance(result, str):
            pytest.fail(f"It gave {result}.")
        assert message in result
