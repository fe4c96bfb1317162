"""What several test files need."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso

ROOT = Path(__file__).parents[1]
DTYPES = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
# As a share of the largest expected magnitude. For half types it is one rounding of the result.
TOLERANCE = {tf.float16: 1e-3, tf.bfloat16: 8e-3, tf.float32: 1e-5, tf.float64: 1e-12}
BAD_INPUT = (ValueError, TypeError, tf.errors.InvalidArgumentError)

_DATA = os.environ.get("TFSO_REFERENCE_DATA")
needs_data = pytest.mark.skipif(not _DATA, reason="TFSO_REFERENCE_DATA is not set")


def slow_cases(*cases):
    """Parameters that `make test` leaves to `make test-slow`."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def data_path(name):
    return Path(_DATA) / name


def golden_cases(*ops):
    """Parametrizes `case` over the recorded files of these operations."""
    paths = sorted(data_path("golden").glob("*.npz")) if _DATA else []
    cases = [{**np.load(path), "name": path.stem} for path in paths]
    cases = [{**case, **json.loads(str(case["spec"]))} for case in cases]
    params = [pytest.param(case, id=case["name"]) for case in cases if case["op"] in ops]
    assert params or not _DATA, f"no golden file for {ops}"
    return pytest.mark.parametrize("case", params or [pytest.param(None, marks=needs_data)])


def numbers(tensor):
    with np.errstate(invalid="ignore"):  # A signalling NaN is a number here too.
        return np.asarray(tf.convert_to_tensor(tensor)).astype(np.float64)


def assert_close(actual, expected, tolerance=None):
    actual = tf.convert_to_tensor(actual)
    expected = np.asarray(expected).astype(np.float64)
    assert tuple(actual.shape) == expected.shape
    scale = np.abs(expected).max(initial=0)
    bound = (tolerance or TOLERANCE[actual.dtype]) * scale
    np.testing.assert_allclose(numbers(actual), expected, rtol=0, atol=bound)


def assert_equal(actual, expected):
    actual, expected = (np.asarray(x.numpy() if tf.is_tensor(x) else x) for x in (actual, expected))
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual, expected)


def normal(rng, shape, dtype=tf.float32):
    return tf.cast(rng.standard_normal(shape), dtype)


def random_grid(rng, extent, count, channels, dtype=tf.float32, batch=2, bounded=True):
    """At most `count` sites. An unbounded grid is centred on the origin."""
    positions = rng.integers(0, extent, (count, len(extent)))
    if not bounded:
        positions -= np.array(extent) // 2
    coords = np.unique(np.column_stack([rng.integers(0, batch, count), positions]), axis=0)
    return {
        "features": normal(rng, (len(coords), channels), dtype),
        "coords": tf.constant(coords, tf.int64),
        "shape": tf.constant([batch, *(extent if bounded else [-1] * len(extent))], tf.int32),
    }


def grid_at(positions, values=None, extent=None):
    """One sample, with one channel."""
    features = None if values is None else [[value] for value in values]
    shape = None if extent is None else [1, *extent]
    return tso.from_coords([[0, *p] for p in positions], features, shape=shape)[0]


def grid_signature(channels, ndim, dtype=tf.float32):
    return {
        "features": tf.TensorSpec([None, channels], dtype),
        "coords": tf.TensorSpec([None, 1 + ndim], tf.int64),
        "shape": tf.TensorSpec([1 + ndim], tf.int32),
    }


def with_gradients(function, inputs, upstream):
    """Returns `function(*inputs)` and its gradients. `upstream` may be a function of the shape."""
    inputs = [tf.convert_to_tensor(value) for value in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    values = output["features"] if isinstance(output, dict) else output
    upstream = tf.cast(upstream(values.shape) if callable(upstream) else upstream, values.dtype)
    return output, tape.gradient(values, inputs, upstream)


def check_gradients(function, inputs, seed=0):
    """Compares float64 gradients with central differences along random directions."""
    rng = np.random.default_rng(seed)
    inputs = [numbers(value) for value in inputs]
    upstream = rng.standard_normal(function(*map(tf.constant, inputs)).shape)
    _, grads = with_gradients(function, inputs, upstream)
    for index, grad in enumerate(grads):
        for _ in range(2):
            step = 1e-6 * rng.standard_normal(inputs[index].shape)
            ends = []
            for sign in (1, -1):
                moved = [x + sign * step if i == index else x for i, x in enumerate(inputs)]
                ends.append(np.sum(function(*map(tf.constant, moved)).numpy() * upstream))
            assert np.sum(numbers(grad) * step) == pytest.approx(
                (ends[0] - ends[1]) / 2, 1e-6, 1e-12
            )


def check_second_derivatives(function, inputs):
    def gradient(*inputs):
        _, grads = with_gradients(lambda *x: tf.sin(function(*x)), inputs, np.ones)
        return tf.concat([tf.reshape(grad, [-1]) for grad in grads], 0)

    check_gradients(gradient, inputs)


def count_ops(graph, op_type):
    return sum(op.type == op_type for op in graph.get_operations())


def run_python(*arguments, cwd=ROOT, **environment):
    """Runs a new interpreter, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
    return result.stdout


def process_bytes(field):
    """Such as "VmRSS"."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def cap_memory(spare_bytes):
    """Lets this process map only so much more. AddressSanitizer has a cap of its own."""
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (process_bytes("VmSize") + spare_bytes,) * 2)


def random_boxes(rng, *shape, dtype=tf.float32):
    """About half of all pairs overlap."""
    corner = rng.uniform(0, 10, (*shape, 2))
    return tf.cast(np.concatenate([corner, corner + rng.uniform(1, 10, (*shape, 2))], -1), dtype)
