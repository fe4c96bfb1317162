"""What every layer must survive."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, run_forked, slow_cases
from tests.layers.every_layer import (
    CLASSES,
    MODELS,
    RECORDED,
    disturbed,
    layers_missing_from,
    make_batch,
    make_model,
    signature,
)

every_model = pytest.mark.parametrize("name", MODELS)
SIZES = [(1, 0), (1, 1), (3, 70), (1, 10_000)]


@every_model
def test_one_trace_serves_every_size_and_xla_is_declined(name):
    model = disturbed(name)
    traced = tf.function(model, input_signature=[signature(name)])
    for size in SIZES:
        inputs, _ = make_batch(name, *size)
        assert_close(traced(inputs), model(inputs))
    assert traced.experimental_get_tracing_count() == 1
    assert traced.get_concrete_function().output_shapes.as_list() == [None, None, CLASSES]
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(jit_compile=True)


@pytest.mark.slow
def test_every_public_layer_and_model_is_in_a_model():
    configs = [keras.saving.serialize_keras_object(make_model(name)) for name in RECORDED]
    missing = layers_missing_from(configs)
    assert not missing, f"Use {missing} in a new file of tests/layers/bodies."


# Each model trains in float32 and in one half type: these in float16, and the rest in bfloat16.
FLOAT16_MODELS = [
    "pooling",
    "other networks",
    "every option",
    "sequential strides",
    "residual unet",
    "subclassed",
]
# These cases are in `make test`, and the rest in `make test-slow`.
QUICK_IN_FLOAT32 = ["pooling", "subclassed"]
QUICK_IN_A_HALF_TYPE = ["dense and back"]


def fit_cases():
    for name in MODELS:
        half_policy = "mixed_float16" if name in FLOAT16_MODELS else "mixed_bfloat16"
        for policy, quick in (("float32", QUICK_IN_FLOAT32), (half_policy, QUICK_IN_A_HALF_TYPE)):
            yield pytest.param(name, policy, marks=[] if name in quick else [pytest.mark.slow])


@pytest.mark.parametrize(("name", "policy"), list(fit_cases()))
def test_fit_evaluate_predict(name, policy):
    keras.config.set_dtype_policy(policy)
    model, (inputs, labels) = make_model(name), make_batch(name, 8, 40)
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True))
    model(inputs)
    # A step that makes the optimizer's variables is traced twice, and tracing is most of the time.
    model.optimizer.build(model.trainable_weights)
    before = [weight.numpy() for weight in model.trainable_weights]
    losses = model.fit(inputs, labels, batch_size=4, epochs=12, verbose=0).history["loss"]
    assert losses[-1] < 0.95 * losses[0]
    assert all(
        np.any(old != new.numpy()) for old, new in zip(before, model.trainable_weights, strict=True)
    )
    assert np.isfinite(model.evaluate(inputs, labels, verbose=0))
    assert_close(
        model.predict(inputs, batch_size=4, verbose=0),
        model(inputs),
        1e-5 if policy == "float32" else 3e-2,
    )


@every_model
@pytest.mark.parametrize("policy", ["float32", *slow_cases("mixed_bfloat16")])
def test_keras_file(name, policy, tmp_path):
    keras.config.set_dtype_policy(policy)
    model, (inputs, _) = disturbed(name), make_batch(name, 3, 70)
    model.save(tmp_path / "model.keras")
    keras.config.set_dtype_policy("float32")
    if name == "subclassed":  # Its constructor makes layers under the global policy.
        keras.config.set_dtype_policy(policy)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_equal(loaded(inputs), model(inputs))
    assert len(loaded.losses) == len(model.losses)


LOAD_AND_COMPARE = """
import pathlib, pickle, sys
import numpy as np, tensorflow as tf
tf.config.experimental.enable_tensor_float_32_execution(False)  # As in the parent.
{setup}
for file in pathlib.Path(sys.argv[1]).glob("*.pickle"):
    loaded = tf.saved_model.load(str(file.with_suffix("")))
    for inputs, expected in pickle.loads(file.read_bytes()):
        np.testing.assert_allclose(loaded.serve(inputs), expected, rtol=1e-4, atol=1e-4)
    print(file.stem)
"""


@pytest.mark.slow
def test_exported_models_run_in_a_new_process(tmp_path):
    for name in MODELS:
        model = disturbed(name)
        given = [signature(name)] if name == "subclassed" else None
        model.export(tmp_path / name, input_signature=given, verbose=False)
        batches = [make_batch(name, *size)[0] for size in SIZES]
        results = [(inputs, model(inputs).numpy()) for inputs in batches]
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(results))
    for setup in ("import tf_sparse_ops", f"tf.load_op_library({tso.library_path()!r})"):
        printed = run_forked("-c", LOAD_AND_COMPARE.format(setup=setup), tmp_path)
        assert sorted(printed.splitlines()) == sorted(MODELS)


def test_a_reloaded_saved_model_has_gradients(tmp_path):
    model, (inputs, _) = disturbed("down and up"), make_batch("down and up", 2, 50)
    model.export(tmp_path, verbose=False)
    inputs, grads = [tf.constant(x) for x in inputs], []
    loaded = tf.saved_model.load(tmp_path)
    for function in (loaded.serve, model):
        with tf.GradientTape() as tape:
            tape.watch(inputs[1])
            loss = tf.reduce_sum(function(inputs) ** 2)
        grads.append(tape.gradient(loss, inputs[1]))
    assert_close(*grads)


@pytest.mark.parametrize(
    ("name", "channels"), [("down and up", [8, 12, 3]), ("subclassed", [8, 3])]
)
def test_summary_shows_channel_counts(name, channels, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")  # Keras cuts its table at the terminal's edge.
    lines = []
    disturbed(name).summary(line_length=250, print_fn=lambda text, **_: lines.append(text))
    for count in channels:
        assert f"(None, {count})" in "".join(lines)
