"""Records what this version writes, for test_compatibility.py to hold later versions to.

Run it once for each release, as `python -m tests.deploy.record_release NAME`. Never change a
folder that is already there.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.every_op import every_op, every_op_inputs
from tests.gpu.registry import op_signatures
from tests.layers.catalog import BODIES, make_batch

L = tso.layers
RELEASES = Path(__file__).with_name("releases")


def every_layer():
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    grid, site = L.Voxelize([0.5, 0.5, 0.6], bounds=(0, 6))(points, features)
    grid = L.Concat()([body(grid) for body in BODIES.values()])
    cells, _ = L.FromCoords()(keras.ops.cast(points, "int32"), features)
    boxes = L.GlobalPool()(L.Append()([cells, cells])) + np.float32([0, 0, 1, 1])
    overlaps = L.BboxOverlaps("giou")(boxes, boxes)
    return keras.Model(
        [points, features], [L.ToPoints()(grid, site), overlaps, *L.Unpack(axis=1)(boxes)]
    )


def record(folder):
    folder.mkdir(parents=True)
    keras.utils.set_random_seed(0)
    model, rng = every_layer(), np.random.default_rng(0)
    for weight in model.weights:
        weight.assign_add(rng.uniform(0.01, 0.1, weight.shape))
    keras.saving.save_model(model, folder / "model.keras")
    inputs, _ = make_batch("unet", 2, 30)
    np.savez_compressed(folder / "model.npz", *inputs, *model(inputs))

    module, inputs = tf.Module(), every_op_inputs()
    signature = [tf.TensorSpec([None, None, part.shape[-1]], part.dtype) for part in inputs]
    module.serve = tf.function(every_op, input_signature=signature)
    tf.saved_model.save(module, folder / "saved_model")
    np.savez_compressed(folder / "saved_model.npz", *inputs, *every_op(*inputs))
    (folder / "ops.pbtxt").write_text(str(op_signatures()))


if __name__ == "__main__":
    record(RELEASES / sys.argv[1])
