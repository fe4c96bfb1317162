"""Small surveys, and the commands run in this process."""

import re

import keras
import numpy as np

import tf_sparse_ops as tso
from tf_sparse_ops._command.main import main

CORNER = np.array([512_000, 5_400_000, 300])
RANDOM_CLASSES = (1, 2, 6)


def tso_command(*arguments):
    return main([str(argument) for argument in arguments])


def assert_refused(capsys, messages, *arguments):
    assert tso_command(*arguments) == 1
    printed = capsys.readouterr().err
    for message in [messages] if isinstance(messages, str) else messages:
        assert re.search(message, printed), printed
    assert ".tso-work" not in printed


def yard(seed, count=3000, side=40):
    """Ground, with bright roofs at a height of 5."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, [side, side, 0.2], (count, 3))
    is_roof = np.all(points[:, :2] % 20 > 10, 1)
    points[:, 2] += 5 * is_roof
    return {
        "points": points.round(2) + CORNER + 0.003,  # No point lies on a voxel's face.
        "intensity": rng.integers(0, 200, count) + 100 * is_roof,
        "classification": np.where(is_roof, 6, 2),
    }


def random_segmenter(**options):
    """Its weights are random, so that every class depends on far points and on the intensity."""
    keras.utils.set_random_seed(1)
    fields = [("intensity", 125, 70)]
    model = tso.models.Segmenter(
        RANDOM_CLASSES, 0.5, fields, channels=(8, 8), momentum=0, **options
    )
    model(inputs_of(yard(9)), training=True)
    return model


def inputs_of(cloud):
    return [cloud["points"][None], np.float32(cloud["intensity"])[None, :, None]]


def classes_from(model, cloud):
    return np.array(model.classes)[np.argmax(model(inputs_of(cloud))[0], 1)]


def rows_of(cloud, rows):
    return {name: values[rows] for name, values in cloud.items()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}
