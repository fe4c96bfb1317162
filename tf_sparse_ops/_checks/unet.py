"""Times a U-Net in a `tf.function`, and compares its output between the devices."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._checks.comparisons import Failure
from tf_sparse_ops._checks.differences import difference
from tf_sparse_ops._checks.running import CPU, Runner
from tf_sparse_ops._ops.grids.grid import SparseGrid

# On a scan as small as the other inputs, a GPU would spend most of its time launching kernels.
_SITES_PER_POINT = 5
_CHANNELS = 4
_TOLERANCE = 1e-4  # Of float32 without TF32, after 26 convolutions in a row.
_MOST_RUNS = 9
_ENOUGH_SECONDS = 2.0


class Timing(NamedTuple):
    device: str
    sites: int
    inference_seconds: float
    training_seconds: float


def time_unet(devices: Sequence[str], points: int) -> tuple[list[Timing], list[Failure]]:
    """On the CPU and then on each device, with the same weights. The times include the tables."""
    timings, failures = [], []
    expected = None
    for device in [CPU, *devices]:
        name = Runner(device).name
        try:
            output, timing = _run(device, _scan(points * _SITES_PER_POINT))
            timings.append(timing)
            if expected is None:
                expected = output  # Compared with itself, it must still be finite.
            problem = difference(output, expected, _TOLERANCE).problem
            problem = problem and f"the output {problem}"
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        if problem:
            failures.append(Failure(name, (), "U-Net", "float32", problem))
    return timings, failures


def _scan(sites: int) -> dict[str, np.ndarray]:
    """Rolling ground, since a real scan is made of surfaces."""
    side = math.isqrt(sites)
    x, y = np.indices((side, side)).reshape(2, -1)
    z = np.round(4 * np.sin(x / 7) + 4 * np.cos(y / 11)).astype(np.int64)
    return {
        "features": np.random.default_rng(0).standard_normal((len(x), _CHANNELS), np.float32),
        "coords": np.column_stack([np.zeros_like(x), x, y, z]),
        "shape": np.array([1, -1, -1, -1], np.int32),
    }


def _run(device: str, scan: dict[str, np.ndarray]) -> tuple[np.ndarray, Timing]:
    """The output is that without TF32. The times are with it, as is TensorFlow's default."""
    with Runner(device).in_effect():
        grid = tf.nest.map_structure(tf.constant, scan)
        unet = tso.models.UNet(dtype="float32")
        unet(tso.layers.GridInput(_CHANNELS, 3))
        _set_kernels(unet)

        @tf.function
        def infer(grid: SparseGrid) -> tf.Tensor:
            return unet(grid, training=False)["features"]

        @tf.function
        def differentiate(grid: SparseGrid) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                features = unet(grid, training=True)["features"]
            return tape.gradient(features, unet.trainable_weights)

        output = infer(grid).numpy()

    # Reading a value waits for all that the device has queued. A small one takes no time to copy.
    with Runner(device, tf32=True).in_effect():
        inference = _median_seconds(lambda: infer(grid)[0].numpy())
        training = _median_seconds(lambda: differentiate(grid)[0].numpy())
    return output, Timing(Runner(device).name, len(output), inference, training)


def _set_kernels(unet: keras.Layer) -> None:
    """Keras's initializers may draw other numbers on another device, so these come from NumPy."""
    rng = np.random.default_rng(0)
    for weight in unet.trainable_weights:
        if len(weight.shape) > 1:
            # This spread lets the deepest level still count in the output.
            spread = 2 / math.sqrt(math.prod(weight.shape[:-1]))
            weight.assign(rng.normal(0, spread, weight.shape).astype(np.float32))


def _median_seconds(step: Callable[[], object]) -> float:
    step()  # The first call traces, and loads the kernels.
    seconds: list[float] = []
    while len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
