"""Networks whose ReLUs leave zeros to skip, and twins of them whose leaky ReLUs leave none."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.contenders import our_survey, ours
from tf_sparse_ops.layers.nesting import all_layers


def train_wide_segmenter(folder):
    """`tso train`, with the default U-Net in place of its own narrow one."""
    start, trained = Path(folder, "start.keras"), Path(folder, "wide.keras")
    files = our_survey.tiles("train")
    our_survey.run_command("train", *files, "--out", start, "--steps", 1)
    settings = keras.saving.load_model(start).arguments()
    model = tso.models.Segmenter(**settings | {"channels": workloads.UNET_CHANNELS, "blocks": 2})
    model([keras.Input((None, 3), dtype="float64"), keras.Input((None, len(model.fields)))])
    model.save(start)
    our_survey.run_command("train", *files, "--from", start, "--out", trained, "--steps", 1000)


def _step(model, inputs, has_zeros):
    for layer in () if has_zeros else all_layers(model):
        if getattr(layer, "activation", None) is keras.activations.relu:
            layer.activation = keras.activations.leaky_relu
    step = tf.function(model)
    return lambda: step(inputs).numpy()


def random_unet(scan, has_zeros):
    model = ours.unet_model(workloads.voxel_size(scan))
    return _step(model, ours.unet_inputs(workloads.points(scan)), has_zeros)


def trained_unet(folder, has_zeros):
    model = keras.saving.load_model(Path(folder, "wide.keras"))
    cloud = tso.io.read(our_survey.tiles("test")[0])
    features = np.stack([cloud[name] for name in model.field_names], 1).astype(np.float32)
    return _step(
        model, [tf.constant(cloud["points"][None]), tf.constant(features[None])], has_zeros
    )


def layer(scan, has_zeros):
    """A convolution of 128 channels. 70% of normal values lie below 0.524."""
    grid, _ = tso.voxelize(workloads.points(scan), None, workloads.voxel_size(scan))
    values = workloads.random(len(grid["coords"]), 128) - 0.524
    grid["features"] = tf.constant(np.maximum(values, 0) if has_zeros else values)
    kernel = tf.constant(workloads.random(3, 3, 3, 128, 128))
    return lambda: tso.submanifold_conv(grid, kernel)


def instruction_sets():
    return tso.build_info()["cpu_isas"]
