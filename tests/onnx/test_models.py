"""Whole models in ONNX Runtime: ours, and users' own."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import slow_cases
from tests.layers.every_layer import RECORDED, disturbed, make_batch, make_model, signature
from tests.onnx.runtimes import check_file, check_model, check_refused, runtimes

L, K = tso.layers, keras.layers
MAP_ORIGIN = np.array([512_000, 5_400_000, 300])
QUICK = ["down and up", "detector"]


def batches_for(name):
    """Of one point, of none, and a padded batch with an empty sample."""
    batches = [make_batch(name, *size)[0] for size in [(1, 1), (2, 0), (3, 200)]]
    if name != "from coords":
        batches[-1][0][0, 150:] = batches[-1][0][1] = np.nan
    return batches


@pytest.mark.parametrize(
    "name", [*QUICK, *slow_cases(*(n for n in [*RECORDED, "subclassed"] if n not in QUICK))]
)
def test_the_models_that_use_every_layer(name, tmp_path):
    model = make_model(name) if name == "int8" else disturbed(name)
    given = [signature(name)] if name == "subclassed" else None
    check_model(model, tmp_path / "model.onnx", batches_for(name), input_signature=given)


def on_points(body):
    inputs = [keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))]
    grid, site = L.Voxelize(0.25)(*inputs)
    return keras.Model(inputs, L.ToPoints()(body(grid), site))


def at_map_coordinates():
    points, features = batches_for("")[-1]
    return [points + MAP_ORIGIN, features]


@pytest.mark.parametrize("is_int8", [False, True])
def test_a_unet_has_the_native_bits_at_map_coordinates(is_int8, tmp_path):
    model = on_points(lambda x: L.Linear(3)(tso.models.UNet([8, 16], blocks=1, residual=True)(x)))
    if is_int8:
        model = tso.quantize(model, [at_map_coordinates()])
    check_model(model, tmp_path / "model.onnx", [at_map_coordinates()], exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [(tso.models.PointTransformerV3, {}), (tso.models.LitePT, {"conv_levels": 1})],
    ids=["PointTransformerV3", "LitePT"],
)
def test_a_transformer_at_map_coordinates(kind, options, tmp_path):
    model = on_points(kind([1, 1], [8, 12], [1, 2], [1], [8], [1], patch_size=16, **options))
    check_model(model, tmp_path / "model.onnx", [at_map_coordinates()])


def test_a_detector_at_map_coordinates_and_a_sweep_in_which_it_finds_nothing(tmp_path):
    sizes = {"channels": (4, 4, 4), "map_channels": (4,), "max_boxes": 5, "score_threshold": 0}
    detector, batch = (
        tso.models.Detector(2, 0.25, (MAP_ORIGIN, MAP_ORIGIN + 6), **sizes),
        at_map_coordinates(),
    )
    detector(batch)
    detector.set_weights(
        [w + np.random.default_rng(0).uniform(0, 0.1, w.shape) for w in detector.weights]
    )
    tso.export_onnx(detector, tmp_path / "detector.onnx")
    feeds = [batch, [batch[0] + 100, batch[1]], [batch[0][:0], batch[1][:0]]]
    expected = [list(detector(inputs).values()) for inputs in feeds]
    assert np.all(expected[0][1][0, :3] > 0)
    check_file((tmp_path / "detector.onnx").read_bytes(), feeds, expected)
    # That allows a share of the northing, which is far too much.
    [[boxes, *_]] = runtimes()["newest"].run((tmp_path / "detector.onnx").read_bytes(), feeds[:1])
    np.testing.assert_allclose(boxes, expected[0][0], rtol=0, atol=1e-5)


def test_a_dense_head_of_the_usual_layers(tmp_path):
    inputs = [keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))]
    grid, _ = L.Voxelize(0.25, bounds=(0, 6))(*inputs)
    image = tso.models.SecondBackbone((24, 24, 24), [4, 4], blocks=1, filters=2)(grid)
    down = K.ReLU(6)(K.BatchNormalization()(K.Conv2D(8, 3, 2)(K.ZeroPadding2D()(image))))
    x = K.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="silu")(down)
    x = K.GroupNormalization(2)(K.Conv2D(8, 3, padding="same", groups=2)(K.Dropout(0.5)(x)))
    ups = [
        K.Conv2DTranspose(4, 3, 2, "same")(x),
        K.UpSampling2D()(x),
        K.UpSampling2D(interpolation="bilinear")(x),
    ]
    x = K.PReLU(shared_axes=[1, 2])(K.Concatenate()([*ups, image]))
    tokens = K.Reshape((-1, x.shape[-1]))(K.AveragePooling2D(3)(x))
    tokens = K.LayerNormalization()(
        K.MultiHeadAttention(2, 4)(tokens, tokens, use_causal_mask=True)
    )
    outputs = [
        K.Conv2D(7, 1, activation="sigmoid")(K.Cropping2D(1)(x)),
        K.Dense(3, "softmax")(K.Flatten()(K.MaxPooling2D(3, padding="same")(x))),
        K.GlobalMaxPooling1D()(K.Dense(5, "gelu")(tokens)),
    ]
    check_model(keras.Model(inputs, outputs), tmp_path / "model.onnx", batches_for(""))


def test_stock_layers_on_the_points(tmp_path):
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))
    kinds = K.Embedding(2, 3)(keras.ops.cast(features[..., 0] > 0, "int32"))
    x = K.Concatenate()([K.Normalization(mean=1, variance=2)(features), kinds])
    x = K.TimeDistributed(K.Dense(5, "elu"))(K.Conv1D(6, 1)(x))
    scores = K.Softmax()(K.Dense(3)(L.ToPoints()(*L.Voxelize(0.5)(points, x))))
    model = keras.Model([points, features], [scores, K.GlobalAveragePooling1D()(scores)])
    check_model(model, tmp_path / "model.onnx", [make_batch("", 2, 7)[0], batches_for("")[0]])


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 2e-3), ("mixed_bfloat16", 1.6e-2)]
)
def test_mixed_precision(policy, tolerance, tmp_path):
    keras.config.set_dtype_policy(policy)
    check_model(
        disturbed("sequential"), tmp_path / "model.onnx", batches_for("")[1:], tolerance=tolerance
    )


def test_bad_input_is_refused_with_tensorflows_message(tmp_path):
    def refused(model, inputs, message):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            tf.function(model)(tf.nest.map_structure(tf.constant, inputs))
        tso.export_onnx(model, tmp_path / "model.onnx")
        flat = list(inputs.values()) if isinstance(inputs, dict) else inputs
        check_refused((tmp_path / "model.onnx").read_bytes(), flat, message)

    grid = L.GridInput(1, 1)
    unsorted = {
        "features": np.ones((2, 1), "f"),
        "coords": np.int64([[0, 1], [0, 0]]),
        "shape": np.int32([1, 2]),
    }
    refused(keras.Model(grid, L.SubmanifoldConv(1, 3)(grid)), unsorted, "row 1")

    points, features = at_map_coordinates()
    refused(on_points(L.Linear(2)), [points, features[:, :5]], "`features` must have")
    symbol = keras.Input((None, 3))
    refused(keras.Model([symbol], L.Voxelize(0.1)(symbol)[1]), [np.float32(points)], "float32")
    symbol = keras.Input((None, 3), dtype="float64")
    shifted = K.Rescaling(1, -MAP_ORIGIN.astype(float).tolist()[1])(symbol)
    refused(keras.Model([symbol], L.Voxelize(0.1)(shifted)[1]), [points], "float64")
