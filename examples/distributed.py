"""Trains one model on one device, on two, or in two processes. All three give the same weights.

    python examples/distributed.py mirrored
    TF_CONFIG='{"cluster": {"worker": ["localhost:2222", "localhost:2223"]},
                "task": {"type": "worker", "index": 0}}' python examples/distributed.py workers

Start the second worker with index 1. Replicas get padded points, since a grid cannot be split.
"""

import argparse
import os

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso

BATCH, POINTS = 4, 300


def make_dataset() -> tf.data.Dataset:
    """Clouds of very different sizes. In the second batch, one replica gets no point at all."""
    rng = np.random.default_rng(0)
    counts = [300, 40, 7, 120, 250, 90, 0, 0, 30, 300, 200, 1, 80, 80, 150, 60]
    is_real = np.arange(POINTS) < np.array(counts)[:, None]
    points = np.where(is_real[..., None], rng.uniform(0, 4, (len(counts), POINTS, 3)), np.nan)
    features = rng.standard_normal((len(counts), POINTS, 2), np.float32)
    labels = np.where(is_real, features[..., 0] > 0, -1)
    return tf.data.Dataset.from_tensor_slices(((points, features), labels)).batch(BATCH)


def make_model() -> keras.Model:
    keras.utils.set_random_seed(0)
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 2))
    grid, site = tso.layers.Voxelize(0.5)(points, features)
    grid = tso.models.UNet([8, 8], blocks=1, synchronized=True)(grid)
    grid = tso.layers.SubmanifoldConv(2, 1)(grid)
    model = keras.Model([points, features], tso.layers.ToPoints()(grid, site))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1)
    model.compile(keras.optimizers.SGD(0.5), loss)
    return model


def train_in_a_loop(model: keras.Model, strategy: tf.distribute.Strategy) -> None:
    """Keras 3's `fit` does not run under MultiWorkerMirroredStrategy."""

    def step(inputs: tuple[tf.Tensor, ...], labels: tf.Tensor) -> None:
        is_real = tf.cast(labels >= 0, tf.float32)
        count = tf.distribute.get_replica_context().all_reduce("SUM", tf.reduce_sum(is_real))
        with tf.GradientTape() as tape:
            logits = model(list(inputs), training=True)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(labels, 0), logits)
            loss = tf.reduce_sum(losses * is_real) / count
        model.optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    run = tf.function(lambda batch: strategy.run(step, batch))
    for batch in strategy.experimental_distribute_dataset(make_dataset()):
        run(batch)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["single", "mirrored", "workers"])
    parser.add_argument("--out", help="an .npz file for the weights")
    arguments = parser.parse_args()

    strategy = tf.distribute.get_strategy()
    if arguments.mode == "mirrored":
        # Two logical CPUs stand in for two GPUs.
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    elif arguments.mode == "workers":
        if "TF_CONFIG" not in os.environ:
            parser.error("workers need TF_CONFIG; see --help")
        strategy = tf.distribute.MultiWorkerMirroredStrategy()

    with strategy.scope():
        model = make_model()
        model.optimizer.build(model.trainable_weights)
    if arguments.mode == "workers":
        train_in_a_loop(model, strategy)
    else:
        model.fit(make_dataset(), shuffle=False, verbose=0)
    weights = model.get_weights()
    total = sum(map(np.sum, weights))
    print(f"Replicas: {strategy.num_replicas_in_sync}. Sum of weights: {total:.4f}")
    if arguments.out:
        np.savez(arguments.out, *weights)


if __name__ == "__main__":
    main()
