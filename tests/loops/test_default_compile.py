"""`compile()` with its defaults where Keras sees a GPU, and so turns XLA on."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, needs_xla


@pytest.fixture(autouse=True)
def _keras_sees_a_gpu(monkeypatch):
    """Without a GPU, XLA compiles for the CPU, where it lacks the same kernels."""
    real = tf.config.list_physical_devices
    if not real("GPU"):
        devices = [*real(), tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
        monkeypatch.setattr(
            tf.config,
            "list_physical_devices",
            lambda device_type=None: real(device_type) if device_type else devices,
        )


@pytest.fixture
def images(rng):
    return rng.normal(size=(6, 3, 3, 2)).astype(np.float32)


@keras.saving.register_keras_serializable("tests")
def pooled(images):
    return tso.global_pool(tso.from_dense(images))


@keras.saving.register_keras_serializable("tests")
def grid_error(truth, images):
    return tf.reduce_mean(pooled(images - truth) ** 2, -1)


class LayersInBuild(keras.Model):
    def build(self, _):
        self.from_dense = tso.layers.FromDense()
        self.conv = tso.layers.SubmanifoldConv(2, 3)

    def call(self, images):
        return tso.to_dense(self.conv(self.from_dense(images)))


class OpInTrainStep(keras.Sequential):
    def train_step(self, data):
        images, truth = data
        return super().train_step((images, truth + pooled(images)[:, None, None]))


def stack(*layers, kind=keras.Sequential):
    return kind([keras.Input((3, 3, 2)), keras.layers.Dense(2), *layers])


def with_lambda(function=pooled):
    spread = keras.layers.Lambda(lambda x: x + function(x)[:, None, None], output_shape=(3, 3, 2))
    return stack(spread)


def with_earlier_trace():
    function = tf.function(pooled, [tf.TensorSpec([None, 3, 3, 2])])
    function.get_concrete_function()
    return with_lambda(function)


class Nested(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = LayersInBuild()

    def call(self, images):
        return self.inner(images)


def trained(make, images, **compile_arguments):
    keras.utils.set_random_seed(0)
    model = make()
    model.compile(**{"optimizer": "sgd", "loss": "mse", **compile_arguments})
    assert model.jit_compile == ("jit_compile" not in compile_arguments)
    history = model.fit(images, images, batch_size=2, shuffle=False, verbose=0).history
    return model, history


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        pytest.param(LayersInBuild, {}, id="layers in build"),
        pytest.param(Nested, {"steps_per_execution": 2}, id="nested, two steps at once"),
        pytest.param(with_lambda, {}, id="lambda"),
        pytest.param(with_earlier_trace, {}, id="earlier trace"),
        pytest.param(lambda: stack(kind=OpInTrainStep), {}, id="train_step"),
        pytest.param(stack, {"loss": grid_error}, id="loss"),
        pytest.param(stack, {"metrics": [grid_error]}, id="metric"),
    ],
)
def test_fit_takes_the_same_steps_as_without_xla(images, make, arguments):
    model, history = trained(make, images, **arguments)
    expected, expected_history = trained(make, images, jit_compile=False, **arguments)
    assert not model.jit_compile
    assert model.optimizer.iterations.numpy() == 3
    tf.nest.map_structure(assert_close, history, expected_history)
    tf.nest.map_structure(assert_close, model.get_weights(), expected.get_weights())


@pytest.mark.parametrize("method", ["evaluate", "test_on_batch", "train_on_batch"])
def test_other_ways_to_a_loss(images, method):
    model = with_lambda()
    model.compile("sgd", "mse")
    expected = np.mean((model(images) - images) ** 2)
    assert_close(np.float32(getattr(model, method)(images, images)), expected)


@pytest.mark.parametrize("method", ["predict", "predict_on_batch"])
def test_predicting_builds_a_model_that_was_never_compiled(images, method):
    model = LayersInBuild()
    assert_close(getattr(model, method)(images), model(images))


@pytest.mark.parametrize("jit_compile", ["auto", False], ids=["saved on a GPU", "saved on a CPU"])
def test_a_reloaded_model_trains(images, tmp_path, jit_compile):
    model = stack()
    model.compile("sgd", grid_error, jit_compile=jit_compile)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    expected = np.mean(grid_error(images, model(images)))
    assert_close(np.float32(loaded.train_on_batch(images, images)), expected)


def test_a_saved_model_inside_a_layer_trains(images, tmp_path):
    inner = with_lambda()
    inner.export(tmp_path, verbose=False)
    model = keras.Sequential([keras.layers.TFSMLayer(str(tmp_path))])
    model.compile(keras.optimizers.SGD(0.001), "mse")
    losses = model.fit(images, images, epochs=2, verbose=0).history["loss"]
    assert_close(np.float32(losses[0]), np.mean((inner(images) - images) ** 2))
    assert losses[1] < losses[0]


@needs_xla
@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_other_models_keep_xla_and_are_traced_as_often(images, monkeypatch, steps_per_execution):
    def traces_under_xla():
        traces = []

        def loss(truth, images):
            traces.append(tf.__internal__.get_enclosing_xla_context() is not None)
            return tso.concat([images - truth] * 2, -1) ** 2

        model, _ = trained(stack, images, loss=loss, steps_per_execution=steps_per_execution)
        assert model.jit_compile
        return traces

    traces = traces_under_xla()
    assert set(traces) == {True}
    monkeypatch.delattr(keras.Model, "make_train_function")
    assert traces == traces_under_xla()


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_the_error_names_the_cure_if_keras_skips_the_fallback(images, monkeypatch, method):
    monkeypatch.delattr(keras.Model, "make_train_function")
    monkeypatch.delattr(keras.Model, "make_predict_function")
    model = with_lambda()
    model.compile("sgd", "mse")
    arguments = (images, images) if method == "fit" else (images,)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"^Pass `jit_compile=False`"):
        getattr(model, method)(*arguments, verbose=0)
