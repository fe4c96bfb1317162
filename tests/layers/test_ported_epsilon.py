"""No state dict holds a norm's epsilon. The user states it, and the model keeps it."""

import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import assert_close, grid_at

L, K = tso.layers, keras.layers
STATISTICS = {"weight": [1.0], "bias": [0.0], "running_mean": [0.0], "running_var": [4e-4]}
CONV_AND_NORM = {"0.weight": np.ones((1, 1, 1, 1))} | {f"1.{k}": v for k, v in STATISTICS.items()}


def around(layer):
    grid = L.GridInput(1, 2)
    return keras.Model(grid, layer(grid)["features"])


def one():
    return grid_at([[0, 0]], [1])


def saved_and_loaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


@pytest.mark.parametrize(
    ("make", "state"),
    [
        (L.BatchNormalization, STATISTICS),
        (K.BatchNormalization, STATISTICS),
        (K.LayerNormalization, {"weight": [2.0], "bias": [0.0]}),
        (lambda: L.GroupNormalization(1), {"weight": [2.0], "bias": [0.0]}),
    ],
)
def test_a_default_is_refused_and_a_stated_one_is_saved(make, state, tmp_path):
    norm = make()
    model = around(norm if type(norm).__module__.startswith("tf_sparse") else L.Pointwise(norm))
    for unstated in (model, saved_and_loaded(model, tmp_path)):
        with pytest.raises(ValueError, match="`epsilon=`"):
            tso.load_state_dict(unstated, state, "spconv")
    tso.load_state_dict(model, state, "spconv", epsilon=1e-5)
    last = saved_and_loaded(model, tmp_path).layers[-1]
    assert getattr(last, "layer", last).epsilon == 1e-5


@pytest.mark.parametrize("epsilon", [1e-3, 1e-4])
def test_the_constructors_epsilon_is_enough(epsilon):
    unet = tso.models.UNet([1], blocks=1, kernel_size=1, epsilon=epsilon)
    model = around(unet)
    tso.load_state_dict(model, CONV_AND_NORM, "spconv")
    assert_close(model(one()), [[(4e-4 + epsilon) ** -0.5]])


def test_a_network_keeps_it_in_traces_files_and_configs(tmp_path):
    def make():
        return around(tso.models.UNet([1], blocks=1, kernel_size=1))

    model, other = make(), make()
    model.predict_on_batch(one())
    with pytest.raises(ValueError, match="`epsilon=`"):
        tso.load_state_dict(model, CONV_AND_NORM, "spconv")
    tso.load_state_dict(model, CONV_AND_NORM, "spconv", epsilon=1e-5)
    model.save_weights(tmp_path / "a.weights.h5")
    other.load_weights(tmp_path / "a.weights.h5")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    outputs = [each(one()) for each in (other, clone, saved_and_loaded(model, tmp_path))]
    for output in (model.predict_on_batch(one()), *outputs):
        assert_close(output, [[(4e-4 + 1e-5) ** -0.5]])


@keras.saving.register_keras_serializable("test_ported_epsilon")
class MakesItsNorm(keras.Layer):
    def __init__(self, is_stock=False, **kwargs):
        super().__init__(**kwargs)
        self.norm = L.Pointwise(K.BatchNormalization()) if is_stock else L.BatchNormalization()

    def build(self, shape):
        self.norm.build(shape)

    def call(self, grid):
        return self.norm(grid)


def test_a_users_own_class_keeps_it_or_is_refused(tmp_path):
    model = around(MakesItsNorm())
    tso.load_state_dict(model, STATISTICS, "spconv", epsilon=1e-5)
    assert_close(saved_and_loaded(model, tmp_path)(one()), [[(4e-4 + 1e-5) ** -0.5]])
    stock = around(MakesItsNorm(is_stock=True))
    with pytest.raises(ValueError, match="a saved model would not keep"):
        tso.load_state_dict(stock, STATISTICS, "spconv", epsilon=1e-5)
    tso.load_state_dict(stock, STATISTICS, "spconv", epsilon=1e-3)
    assert_close(stock(one()), [[(4e-4 + 1e-3) ** -0.5]])


def test_fused_is_gone_but_a_stored_config_may_have_it():
    with pytest.raises(ValueError, match="fused"):
        L.BatchNormalization(fused=True)
    config = L.BatchNormalization(momentum=0.5, name="norm").get_config()
    assert L.BatchNormalization.from_config({**config, "fused": True}).get_config() == config


def test_a_model_that_has_predicted_sees_an_epsilon_that_a_part_loads(tmp_path):
    model, other = around(L.BatchNormalization()), around(L.BatchNormalization())
    for each in (model, other):
        each.predict_on_batch(one())
    tso.load_state_dict([model.layers[-1]], STATISTICS, "spconv", epsilon=1e-5)
    model.save_weights(tmp_path / "a.weights.h5")
    other.load_weights(tmp_path / "a.weights.h5")
    for each in (model, other):
        assert_close(each.predict_on_batch(one()), [[(4e-4 + 1e-5) ** -0.5]])


def test_an_int8_copy_keeps_it():
    grid, own = L.GridInput(1, 2), MakesItsNorm()
    wide = L.Linear(16, kernel_initializer="ones")(own(grid))
    model = keras.Model(grid, L.Linear(1, kernel_initializer="ones")(wide)["features"])
    tso.load_state_dict(own, STATISTICS, "spconv", epsilon=1e-5)
    assert_close(tso.quantize(model, [one()] * 32)(one()), [[16 * (4e-4 + 1e-5) ** -0.5]], 1e-2)
