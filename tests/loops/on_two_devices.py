"""Runs in a process of its own, since the CPU must be split before the first op."""

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close
from tests.helpers.yards import BOUNDS, make_yard, padded_batch


def detector_results():
    rng = np.random.default_rng(0)
    inputs, labels = padded_batch([make_yard(rng, count) for count in (4, 1)])
    labels = {**labels, "boxes": np.float32(labels["boxes"]), "ignored": labels["classes"] == 1}
    keras.utils.set_random_seed(0)
    sizes = {"channels": (2, 2, 2), "map_channels": (2,), "max_boxes": 8, "score_threshold": 0}
    model = tso.models.Detector(2, 0.25, BOUNDS, synchronized=True, **sizes)
    model.build([(None, None, 3), (None, None, 1)])
    model.compile(keras.optimizers.SGD(0.1), metrics=[tso.metrics.AveragePrecision(2, 0.01)])
    model.optimizer.build(model.trainable_weights)
    history = model.fit(inputs, labels, sample_weight=np.float32([1, 2]), verbose=0).history
    weights = np.concatenate([weight.ravel() for weight in model.get_weights()])
    return weights, *map(np.float32, history.values())


def grid_results():
    points = keras.Input((None, 3), dtype="float64")
    model = keras.Model(points, tso.layers.Voxelize(0.5)(points))
    grid, site = model.predict(np.random.default_rng(0).uniform(0, 2, (5, 9, 3)), 4, verbose=0)
    return map(np.float32, (*grid.values(), site))


def uneven_results():
    """One replica has more points and boxes than the other, and at last no sample at all."""
    rng, points = np.random.default_rng(0), keras.Input((None, 3), dtype="float64")
    scores = tso.layers.ToPoints()(*tso.layers.Voxelize(1, offsets=True)(points))
    boxes = keras.layers.Dense(4, kernel_initializer="zeros", bias_initializer="ones")(scores)
    model = keras.Model(points, [scores, boxes + np.float32([0, 0, 2, 2])])
    model.compile(keras.optimizers.SGD(0.1), ["mse", tso.losses.BoxOverlap()])
    model.optimizer.build(model.trainable_weights)
    given, true_boxes = rng.uniform(0, 3, (3, 6, 3)), rng.random((3, 6, 4)) + np.array([0, 0, 2, 2])
    given[0, 4:], true_boxes[0, 1:] = np.nan, 0
    labels = [rng.random((3, 6, 4)), true_boxes]
    history = model.fit(given, labels, 2, shuffle=False, verbose=0).history
    return *model.get_weights(), np.float32(history["loss"])


def main():
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    for results in (detector_results, grid_results, uneven_results):
        with strategy.scope():
            on_two = list(results())
        for actual, expected in zip(on_two, results(), strict=True):
            assert_close(actual, expected)
    print("They agree.")


if __name__ == "__main__":
    main()
