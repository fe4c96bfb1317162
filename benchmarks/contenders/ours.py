"""This package. Inputs are arguments, since Grappler would fold constants away."""

import functools
import tempfile
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.workloads import random, voxel_size
from tf_sparse_ops._ops.grids.grid import sites_of
from tf_sparse_ops._ops.grids.table import table_to_target
from tf_sparse_ops._ops.plumbing.geometry import make_window


def conv(scan, channels, backward, outputs=None, size=3):
    """Eager, so that the grid remembers its table from call to call."""
    grid, _ = tso.voxelize(workloads.points(scan), None, voxel_size(scan))
    features = grid["features"] = tf.constant(random(len(grid["coords"]), channels))
    kernel = tf.constant(random(size, size, size, channels, outputs or channels))
    upstream = tf.constant(random(len(features), outputs or channels)) + 1

    def with_gradients():
        with tf.GradientTape() as tape:
            tape.watch([features, kernel])
            output = tso.submanifold_conv(grid, kernel)["features"]
        return tape.gradient(output, [features, kernel], upstream)

    return with_gradients if backward else lambda: tso.submanifold_conv(grid, kernel)


def rulebook(scan):
    """From points, with their features."""
    points = tf.constant(workloads.points(scan))
    features = tf.constant(random(len(points), workloads.UNET_INPUTS))

    def build():
        grid, _ = tso.voxelize(points, features, voxel_size(scan))
        site_set = sites_of(grid)
        return table_to_target(site_set, make_window((3, 3, 3), 1, "same", 1), site_set)

    return build


def batch_norm(rows, channels):
    layer = tso.layers.BatchNormalization(activation="relu")
    grid, _ = tso.from_coords(
        tf.stack([tf.zeros(rows, tf.int32), tf.range(rows)], 1), random(rows, channels)
    )

    @tf.function
    def step(grid, upstream):
        with tf.GradientTape() as tape:
            tape.watch(grid["features"])
            output = layer(grid, training=True)["features"]
        return output, tape.gradient(output, [grid["features"], *layer.trainable_weights], upstream)

    upstream = grid["features"] + 1
    return lambda: step(grid, upstream)


def unet_model(voxel_size, channels=workloads.UNET_CHANNELS, **options):
    points, features = keras.Input((None, 3)), keras.Input((None, workloads.UNET_INPUTS))
    grid, site = tso.layers.Voxelize(voxel_size)(points, features)
    grid = tso.models.UNet(channels, **options)(grid)
    grid = tso.layers.Pointwise(keras.layers.Dense(workloads.UNET_CLASSES))(grid)
    return keras.Model([points, features], tso.layers.ToPoints()(grid, site))


def unet_inputs(cloud):
    return [tf.constant(cloud[None]), tf.constant(random(1, len(cloud), workloads.UNET_INPUTS))]


@functools.cache
def _reloaded(voxel_size, portable):
    with tempfile.TemporaryDirectory() as folder:
        export = tso.export_portable if portable else keras.Model.export
        export(unet_model(voxel_size), folder, verbose=False)
        return tf.saved_model.load(folder)


def exported(scan, portable):
    loaded, inputs = _reloaded(voxel_size(scan), portable), unet_inputs(workloads.points(scan))
    return lambda: loaded.serve(inputs).numpy()


def tiled(scan, count):
    """A small U-Net on copies of a scan, side by side."""
    cloud = workloads.points(scan)
    copies = count // len(cloud) + 1
    # The copies stand 200 m apart, in rows of ten.
    places = np.float32([[200 * (i % 10), 200 * (i // 10), 0] for i in range(copies)])
    inputs = unet_inputs((places[:, None] + cloud).reshape(-1, 3)[:count])
    step = tf.function(unet_model(voxel_size(scan), (16, 16, 16)))
    return lambda: step(inputs).numpy()


def quantized_despite_outliers(model, inputs):
    """Random weights make outliers that a trained network lacks, which would keep layers in float.

    The time does not depend on the values.
    """
    with mock.patch("tf_sparse_ops._deploy.int8.quantize._LARGEST_ERROR", np.inf):
        return tso.quantize(model, [inputs])


def int8_unet(scan):
    inputs, model = unet_inputs(workloads.points(scan)), unet_model(voxel_size(scan))
    step = tf.function(quantized_despite_outliers(model, inputs))
    return lambda: step(inputs).numpy()


def unet(scan, training, residual=False):
    model = unet_model(voxel_size(scan), residual=residual)
    optimizer = keras.optimizers.SGD(1e-3)

    def train(inputs, labels):
        with tf.GradientTape() as tape:
            logits = model(inputs, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    inputs, labels = unet_inputs(workloads.points(scan)), tf.constant(workloads.labels(scan)[None])
    step = tf.function(train if training else lambda inputs, labels: model(inputs))
    return lambda: step(inputs, labels).numpy()


def onnx_unet(scan, folder):
    """Writes the file, and returns the arguments of `onnx_runtime.run`."""
    tso.export_onnx(unet_model(voxel_size(scan)), f"{folder}/unet.onnx")
    inputs = [values.numpy() for values in unet_inputs(workloads.points(scan))]
    return f"{folder}/unet.onnx", tso.library_path("onnxruntime"), inputs
