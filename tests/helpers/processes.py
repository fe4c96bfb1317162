"""Runs Python in another process. A failure is an AssertionError that holds its output."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import forked_child

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 900
# For a long training. Another worker has the second core, and threads that wait for it waste both.
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}

# The server imports TensorFlow once and runs no op, so it has no threads or devices to copy.
_FORK_SERVER = multiprocessing.get_context("forkserver")
_FORK_SERVER.set_forkserver_preload(["tensorflow", "keras"])


def run_python(*arguments, cwd=ROOT, **environment):
    """Runs a new interpreter, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    return _checked(result.returncode, result.stdout, result.stderr)


def run_forked(*arguments, cwd=ROOT, **environment):
    """As `run_python`, without the seconds that it takes to import TensorFlow and Keras.

    The process starts with those two imported. It has run no op, and has not loaded this package
    or its library. Use `run_python` to set a variable that is read before or during those imports,
    such as LD_PRELOAD, PYTHONPATH or KERAS_BACKEND, or to test how the interpreter exits.
    """
    with tempfile.TemporaryDirectory() as scratch:
        child = _FORK_SERVER.Process(
            target=forked_child.main,
            args=(list(map(str, arguments)), cwd, {**os.environ, **environment}, scratch),
        )
        child.start()
        try:
            child.join(TIMEOUT_SECONDS)
            assert not child.is_alive(), f"{arguments} ran for over {TIMEOUT_SECONDS} seconds."
        finally:
            child.kill()
            child.join()
        stdout, stderr = (Path(scratch, name).read_text() for name in ("stdout", "stderr"))
    return _checked(child.exitcode, stdout, stderr)


def _checked(exit_code, stdout, stderr):
    assert exit_code == 0, stdout[-6000:] + stderr[-6000:]
    return stdout
