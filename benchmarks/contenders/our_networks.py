"""The published networks at their published sizes, from points, and interpolation."""

import collections
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.contenders.ours import unet_inputs
from benchmarks.workloads import KITTI_BOUNDS, KITTI_VOXEL, UNET_CLASSES, UNET_INPUTS, random


def interpolate(scan, channels):
    points, size = tf.constant(workloads.points(scan)), workloads.voxel_size(scan)
    grid, _ = tso.voxelize(points, random(len(points), channels), size)
    return lambda: tso.interpolate(grid, points, size)


def network_model(name, size):
    inputs = [keras.Input((None, 3)), keras.Input((None, UNET_INPUTS))]
    if name == "SPVCNN":
        return keras.Model(inputs, tso.models.SPVCNN(UNET_CLASSES, size)(inputs))
    if name == "VoxelBackbone8x":
        grid, _ = tso.layers.Voxelize(KITTI_VOXEL, bounds=KITTI_BOUNDS)(*inputs)
        return keras.Model(inputs, tso.models.VoxelBackbone8x()(grid))
    grid, site = tso.layers.Voxelize(size)(*inputs)
    if name == "MinkUNet":
        grid = tso.models.MinkUNet(UNET_CLASSES)(grid)
    else:
        grid = tso.layers.Linear(UNET_CLASSES)(getattr(tso.models, name)()(grid))
    return keras.Model(inputs, tso.layers.ToPoints()(grid, site))


def _step(name, scan, training, rows=slice(None)):
    """A function of the inputs. The backbone has no head, so its loss is its map's mean."""
    model, optimizer = network_model(name, workloads.voxel_size(scan)), keras.optimizers.SGD(1e-3)
    optimizer.build(model.trainable_weights)
    labels = workloads.labels(scan)[None, rows]

    def train(inputs):
        with tf.GradientTape() as tape:
            output = model(inputs, training=True)
            if name != "VoxelBackbone8x":
                output = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, output)
            loss = tf.reduce_mean(output)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return train if training else model


def points_of_nearest_sites(scan, sites):
    """The rows of the points in so many voxels, those nearest to the origin."""
    cells = np.floor(workloads.points(scan) / workloads.voxel_size(scan))
    voxels, voxel_of = np.unique(cells, axis=0, return_inverse=True)
    nearest = np.argsort(np.linalg.norm(voxels, axis=1), kind="stable")[:sites]
    return np.flatnonzero(np.isin(voxel_of.ravel(), nearest))


def network(name, scan, training, sites=None):
    rows = slice(None) if sites is None else points_of_nearest_sites(scan, sites)
    step = tf.function(_step(name, scan, training, rows))
    inputs = unet_inputs(workloads.points(scan)[rows])
    return lambda: step(inputs)


def network_with_stock_norms(name, scan, training):
    """With Keras's layer norm and GELU in place of our ops."""

    def layer_norm(features, scale, offset, epsilon):
        return keras.ops.layer_normalization(features, scale, offset, epsilon=epsilon)

    with (
        mock.patch("tf_sparse_ops.layers.grids.layer_norm.layer_norm", layer_norm),
        mock.patch("tf_sparse_ops.layers.base.gelu", keras.activations.gelu),
    ):
        step = network(name, scan, training)
        step()  # Traces it.
    return step


def profile(name, scan, training):
    """The share of each type of op in a step whose ops run one at a time, largest first."""
    cloud = workloads.points(scan)
    with tf.Graph().as_default():
        values = [cloud[None], random(1, len(cloud), UNET_INPUTS)]
        inputs = [tf.compat.v1.placeholder(tf.float32, [1, None, x.shape[-1]]) for x in values]
        result = tf.function(_step(name, scan, training))(inputs)
        return shares_of_ops(result, dict(zip(inputs, values, strict=True)))


def shares_of_ops(result, feeds):
    """Only a session reports the time of each op without further packages."""
    v1 = tf.compat.v1
    report = v1.RunMetadata()
    with v1.Session(config=v1.ConfigProto(inter_op_parallelism_threads=-1)) as session:
        session.run(v1.global_variables_initializer())
        for _ in range(2):  # The first run faults memory in.
            session.run(result, feeds, v1.RunOptions(trace_level="FULL_TRACE"), report)
    times = collections.Counter()
    for node in report.step_stats.dev_stats[0].node_stats:
        kind = node.timeline_label.partition(" = ")[2].partition("(")[0]
        times[kind.removeprefix("SparseOps>")] += node.all_end_rel_micros
    return {kind: time / times.total() for kind, time in times.most_common()}
