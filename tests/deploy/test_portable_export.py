import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    ROOT,
    assert_close,
    count_ops,
    data_path,
    needs_data,
    only_on_the_cpu,
    run_forked,
    slow_cases,
)
from tests.layers.every_layer import MODELS, disturbed, make_batch, signature

L = tso.layers
SERVE = """
import pathlib, pickle, sys
import numpy as np, tensorflow as tf
tf.config.experimental.enable_tensor_float_32_execution(False)  # As in the parent.
for file in pathlib.Path(sys.argv[1]).glob("*.pickle"):
    loaded = tf.saved_model.load(str(file.with_suffix("")))
    for inputs, expected in pickle.loads(file.read_bytes()):
        bound = 1e-5 * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(loaded.serve(inputs), expected, rtol=0, atol=bound, strict=True)
    print(file.stem)
assert not any("tf_sparse_ops" in line for line in open("/proc/self/maps"))
"""


def export(model, folder, batches, **options):
    tso.export_portable(model, folder, verbose=False, **options)
    results = [(inputs, model(inputs).numpy()) for inputs in batches]
    folder.with_suffix(".pickle").write_bytes(pickle.dumps(results))


# Tracing the stock forms is slow, and other models or tests have all the ops of these.
COVERED = [
    "down and up",
    "sequential",
    "sequential strides",
    "unet",
    "residual unet",
    "rotated boxes",
    "attention",
]


@pytest.mark.parametrize("name", slow_cases(*(name for name in MODELS if name not in COVERED)))
def test_it_runs_in_a_process_without_the_package(name, tmp_path):
    batches = [make_batch(name, *size)[0] for size in [(1, 0), (1, 1), (3, 70), (1, 10_000)]]
    given = [signature(name)] if name == "subclassed" else None
    export(disturbed(name), tmp_path / "model", batches, input_signature=given)
    assert run_forked("-c", SERVE, tmp_path, cwd=ROOT.parent) == "model\n"


@pytest.mark.slow
@needs_data
@only_on_the_cpu
def test_a_unet_on_the_real_scans(rng, tmp_path):
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))
    grid, site = L.Voxelize(0.05)(points, features)
    model = keras.Model([points, features], L.ToPoints()(tso.models.UNet([16, 24, 32])(grid), site))
    scans = [np.load(path)[None, :, :3] for path in sorted(data_path("scans").glob("*.npy"))]
    scans = [np.float64(scan) for scan in (*scans, scans[0][:, :0])]
    batches = [[scan, rng.random((*scan.shape[:2], 4), np.float32)] for scan in scans]
    for _ in range(5):  # Moves the statistics, so that activations are of a trained model's size.
        model(batches[0], training=True)
    export(model, tmp_path / "model", batches)
    assert run_forked("-c", SERVE, tmp_path, cwd=ROOT.parent) == "model\n"


class Calls(keras.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def call(self, points):
        return self.function(points)


def counts(points):
    return tso.global_pool(tso.voxelize(points, None, 1)[0], reduce="sum")


POINTS = tf.TensorSpec([None, None, 2])


def test_an_inner_function_keeps_its_native_trace(tmp_path):
    inner, points = tf.function(counts, input_signature=[POINTS]), tf.ones([1, 3, 2])
    model = keras.Sequential([keras.Input((None, 2)), Calls(inner)])
    expected = inner(points)
    tso.export_portable(model, tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_close(loaded.serve(points), expected)
    assert count_ops(inner.get_concrete_function().graph, "SparseOps>Voxelize") == 1


class Branches(keras.Layer):
    @tf.function
    def call(self, points):
        total = counts(points)
        for _ in tf.range(2):
            if tf.reduce_sum(points) > 0:
                total += 1
        return total


def test_an_inner_function_may_need_autograph(tmp_path):
    model, points = keras.Sequential([keras.Input((None, 2)), Branches()]), tf.ones([1, 3, 2])
    tso.export_portable(model, tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_close(loaded.serve(points), [[3]])
    assert_close(loaded.serve(-points), [[1]])


def test_a_graph_that_is_already_native_is_refused(tmp_path):
    concrete = tf.function(counts).get_concrete_function(POINTS)
    model = keras.Sequential([keras.Input((None, 2)), Calls(concrete)])
    with pytest.raises(ValueError, match="traced with this package's ops"):
        tso.export_portable(model, tmp_path, verbose=False)
    assert not (tmp_path / "saved_model.pb").exists()


def test_a_network_that_starts_from_a_grid_under_mixed_precision(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    network = tso.models.ResNet(3, [4], blocks=1)
    grid, _ = tso.voxelize(make_batch("unet", 2, 50)[0][0], None, 1)
    expected = network(grid)
    tso.export_portable(network, tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_close(loaded.serve(grid), expected)
