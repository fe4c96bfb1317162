"""Whole jobs on the fake GPUs, which must end as they do on the CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from examples.distributed import make_dataset, make_model
from tests.gpu.fake_gpu.journal import recording
from tests.helpers import assert_close, random_grid


@pytest.mark.slow
def test_mirrored_strategy_on_two_gpus_takes_the_steps_of_one_cpu():
    with tf.device("/CPU:0"):
        single = make_model()
        initial = single.get_weights()
        single.fit(make_dataset(), shuffle=False, verbose=0)

    # The default would be NCCL, which needs real cards.
    strategy = tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice())
    assert strategy.num_replicas_in_sync == 2
    with strategy.scope():
        mirrored = make_model()
        mirrored.optimizer.build(mirrored.trainable_weights)
    mirrored.set_weights(initial)
    with recording() as journal:
        mirrored.fit(make_dataset(), shuffle=False, verbose=0)

    assert any("replica_1" in event.op for event in journal.of("launch"))
    for actual, expected, before in zip(
        mirrored.get_weights(), single.get_weights(), initial, strict=True
    ):
        assert np.abs(expected - before).max() > 1e-4
        assert_close(actual, expected)


def test_fit_takes_batches_of_grids(rng):
    grids = [random_grid(rng, (6, 6), count, 4, batch=1) for count in (5, 20, 1, 12)]
    labels = [np.float32([index % 2]) for index in range(len(grids))]
    signature = tf.nest.map_structure(
        lambda x: tf.TensorSpec([None, *x.shape[1:]] if x.ndim > 1 else x.shape, x.dtype), grids[0]
    )
    samples = tf.data.Dataset.from_generator(
        lambda: zip(grids, labels, strict=True), output_signature=(signature, tf.TensorSpec([1]))
    )

    def losses():
        keras.utils.set_random_seed(0)
        grid = tso.layers.GridInput(4, 2)
        model = keras.Model(grid, tso.layers.GlobalPool()(tso.layers.SubmanifoldConv(1, 3)(grid)))
        model.compile("sgd", "mse")
        history = model.fit(tso.batch(samples, 2), epochs=3, shuffle=False, verbose=0).history
        return np.float32(history["loss"])

    with recording() as journal:
        on_gpu = losses()
    assert journal.of("launch")
    with tf.device("/CPU:0"):
        assert_close(on_gpu, losses())
    assert on_gpu[-1] < on_gpu[0]
