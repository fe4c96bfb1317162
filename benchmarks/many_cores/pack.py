"""Writes the steps as ONNX files: `python -m benchmarks.many_cores.pack FOLDER`.

A training step here is the forward pass and the gradients to all weights. ONNX has no variables,
so nothing is updated.
"""

import argparse
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import onnx
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.contenders.our_networks import points_of_nearest_sites
from benchmarks.contenders.our_simulation import TRANSFORMER_SITES
from tf_sparse_ops._deploy.onnx import stock
from tf_sparse_ops._deploy.onnx.interface import TracedExport
from tf_sparse_ops._deploy.onnx.model_file import model_file

SCAN = "lidar_kitti_000000"
LARGEST_STORED_WEIGHT = 4096  # In bytes. `run` fills the others at random, so the files are small.


def _model(network: keras.Model) -> keras.Model:
    inputs = [keras.Input((None, 3)), keras.Input((None, workloads.UNET_INPUTS))]
    grid, site = tso.layers.Voxelize(workloads.voxel_size(SCAN))(*inputs)
    scores = tso.layers.Linear(workloads.UNET_CLASSES)(network(grid))
    return keras.Model(inputs, tso.layers.ToPoints()(scores, site))


def _traced(model: keras.Model, training: bool) -> TracedExport:
    def step(points: tf.Tensor, features: tf.Tensor) -> list[tf.Tensor]:
        if not training:
            return [model([points, features])]
        with tf.GradientTape() as tape:
            scores = model([points, features], training=True)
        return tape.gradient(scores, model.trainable_weights, scores)

    specs = [tf.TensorSpec(each.shape) for each in model.inputs]
    with mock.patch.object(keras.Variable, "assign"):  # Of batch norm's moving statistics.
        function = tf.function(step).get_concrete_function(*specs)
    names = [f"output_{index}" for index in range(len(function.outputs))]
    return TracedExport(model, function, ["points", "features"], names)


def _nothing_is_broadcast(builder, node):
    """These networks only add and multiply equal shapes. Otherwise the next reshape would fail."""
    return [builder.constant(np.zeros(0, np.int32))] * 2


def _write(folder: Path, name: str, traced: TracedExport, points: np.ndarray) -> None:
    with mock.patch.dict(stock.RULES, BroadcastGradientArgs=_nothing_is_broadcast):
        model = onnx.load_from_string(model_file(traced))
    for weight in model.graph.initializer:
        if len(weight.raw_data) > LARGEST_STORED_WEIGHT:
            weight.ClearField("raw_data")
    onnx.save(model, folder / f"{name}.onnx")
    np.save(folder / f"{name}.npy", points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    scan = workloads.points(SCAN)
    middle = scan[points_of_nearest_sites(SCAN, TRANSFORMER_SITES)]
    unet = _model(tso.models.UNet(workloads.UNET_CHANNELS))
    # Random draws have no translation.
    transformer = _model(tso.models.PointTransformerV3(drop_path=0, shuffle_orders=False))
    _write(folder, "U-Net inference", _traced(unet, False), scan)
    _write(folder, "U-Net training", _traced(unet, True), scan)
    _write(folder, "PTv3 inference", _traced(transformer, False), scan)
    _write(folder, "PTv3 training, 20,000 sites", _traced(transformer, True), middle)


if __name__ == "__main__":
    main()
