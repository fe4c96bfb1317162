"""second_lite, a detector that was trained with spconv 1, rebuilt from our layers."""

import csv

import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data, only_on_the_cpu
from tests.rotated_reference import footprints

L, K = tso.layers, keras.layers
# Its axes are z, y, x, and it has one spare layer of height.
LOW, HIGH, VOXEL, EXTENT = (-3, -32, 0), (1, 32, 52.8), (0.1, 0.05, 0.05), (41, 1280, 1056)
ANCHOR_SIZES = [(1.6, 3.9, 1.56), (1.871, 5.028, 2.21), (0.6, 0.8, 1.73), (0.6, 1.76, 1.73)]


def load_network():
    grid = x = L.GridInput(3, 3)
    middle = [(16, 3, 2, 1), (32, 3, 2, 1), (64, 3, 2, (0, 1, 1)), (64, (3, 1, 1), (2, 1, 1), 0)]
    sparse = []
    for settings in middle:
        sparse += [L.SparseConv(*settings, use_bias=False), L.BatchNormalization(activation="relu")]
    for layer in sparse:
        x = layer(x)
    x = K.Reshape((160, 132, 128))(K.Permute((2, 3, 4, 1))(L.ToDense((2, 160, 132))(x)))

    def dense_blocks(convolutions):
        blocks = [[conv, K.BatchNormalization(), K.ReLU()] for conv in convolutions]
        return keras.Sequential([layer for block in blocks for layer in block])

    neck = dense_blocks(K.Conv2D(128, 3, padding="same", use_bias=False) for _ in range(6))
    up = dense_blocks([K.Conv2DTranspose(128, 1, use_bias=False)])
    heads = {
        "rpn.conv_cls": K.Conv2D(32, 1),
        "rpn.conv_box": K.Conv2D(56, 1),
        "rpn.conv_dir_cls": K.Conv2D(16, 1),
    }
    x = up(neck(x))
    model = keras.Model(grid, [K.Reshape((160, 132, 8, -1))(head(x)) for head in heads.values()])
    parts = {
        "middle_feature_extractor.middle_conv": sparse,
        "rpn.blocks.0": neck,
        "rpn.deblocks.0": up,
    }
    state = np.load(data_path("kitti/second_lite.npz"))
    tso.load_state_dict(parts | heads, state, "spconv1", epsilon=1e-3)
    return model


def detect(model, sweep):
    """Footprints of all classes."""
    grid, _ = tso.voxelize(sweep[:, 2::-1], sweep, VOXEL, bounds=(LOW, HIGH), max_points=5)
    x, y, z, reflectance = grid["features"].numpy().T
    features = np.column_stack([np.hypot(x, y), z, reflectance])
    outputs = model(
        {"features": features, "coords": grid["coords"].numpy(), "shape": np.int32([1, *EXTENT])}
    )
    logits, codes, directions = (output[0].numpy() for output in outputs)

    scores = 1 / (1 + np.exp(-logits.max(-1)))
    at = row, column, anchor = np.nonzero(scores >= 0.45)
    width, length, _ = np.array(ANCHOR_SIZES)[anchor // 2].T
    code = codes[at].T
    x = np.linspace(0, 52.8, 132)[column] + code[0] * np.hypot(width, length)
    y = np.linspace(-32, 32, 160)[row] + code[1] * np.hypot(width, length)
    turn = (code[6] + anchor % 2 * 1.57) % np.pi + np.pi * directions[at].argmax(-1)
    boxes = np.column_stack(
        [x, y, length * np.exp(code[4]), width * np.exp(code[3]), -turn - np.pi / 2]
    )
    return boxes[tso.nms(boxes, scores[at], 0.01).numpy()]


@needs_data
@pytest.mark.slow
@only_on_the_cpu
def test_it_finds_the_cars_in_range():
    folder, model = data_path("kitti/train"), load_network()
    with open(folder / "boxes_lidar.csv") as file:
        cars = [row for row in csv.DictReader(file) if row["class"] == "Car"]
    is_found = []
    for frame in sorted({car["frame"] for car in cars}):
        names = ("x", "y", "z", "dx", "dy", "dz", "yaw")
        boxes = np.float64([[car[name] for name in names] for car in cars if car["frame"] == frame])
        boxes = boxes[(boxes[:, 0] < HIGH[2]) & (np.abs(boxes[:, 1]) < HIGH[1])]
        sweep = np.fromfile(folder / "velodyne" / f"{frame}.bin", np.float32).reshape(-1, 4)
        ious = tso.rotated_overlaps(footprints(boxes), detect(model, sweep)).numpy()
        is_found.extend(ious.max(1, initial=0) >= 0.5)
    print(f"It found {sum(is_found)} of {len(is_found)} cars.")
    assert len(is_found) > 30
    assert np.mean(is_found) >= 0.9
