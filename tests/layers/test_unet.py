import keras
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, random_grid


def in_a_model(unet):
    inputs = tso.layers.GridInput(2, 3)
    return keras.Model(inputs, unet(inputs))


def test_it_has_the_stated_layers():
    unet = tso.models.UNet([8, 16], blocks=2)
    unet(tso.layers.GridInput(4, 3))
    shapes = sorted(tuple(w.shape) for w in unet.weights if w.name == "kernel")
    channels = [(4, 8), (8, 8), (8, 8), (16, 8), (16, 16), (16, 16)]
    assert shapes == [(2, 2, 2, 8, 16)] * 2 + [(3, 3, 3, *pair) for pair in channels]


@pytest.mark.parametrize("residual", [False, True])
def test_a_tensorflow_checkpoint_holds_every_weight(residual, tmp_path):
    saved, restored = (in_a_model(tso.models.UNet([4, 4], residual=residual)) for _ in range(2))
    saved.set_weights([weight + 1 for weight in saved.get_weights()])
    tf.train.Checkpoint(restored).read(tf.train.Checkpoint(saved).write(str(tmp_path / "weights")))
    tf.nest.map_structure(assert_equal, restored.get_weights(), saved.get_weights())


def test_it_saves_and_exports_on_its_own(rng, tmp_path):
    unet = tso.models.UNet([4, 4], blocks=1)
    unet(random_grid(rng, (6, 6), 20, 2))
    unet.save(tmp_path / "unet.keras")
    unet.export(tmp_path / "exported", verbose=False)
    tf.saved_model.save(unet, tmp_path / "saved")
    exported, saved = (tf.saved_model.load(tmp_path / name) for name in ("exported", "saved"))
    grid = random_grid(rng, (9, 9), 50, 2)
    for output in (
        keras.saving.load_model(tmp_path / "unet.keras")(grid),
        exported.serve(grid),
        saved.signatures["serving_default"](**grid),
    ):
        assert_close(output["features"], unet(grid)["features"])
