"""`tso.quantize`. The accuracy on real data is tested beside the training that it needs."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, count_ops, run_forked, slow_cases
from tests.layers.every_layer import make_batch
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase
from tf_sparse_ops.layers.nesting import all_layers

L, M = tso.layers, tso.models


def on_points(body, **options):
    inputs = [keras.Input((None, 3), dtype="float64"), keras.Input((None, 4))]
    grid, site = L.Voxelize(0.25, **options)(*inputs)
    output = body(grid)
    return keras.Model(inputs, L.ToPoints()(output, site) if isinstance(output, dict) else output)


def unet():
    return on_points(lambda x: L.Linear(3)(M.UNet([8, 12], blocks=1, residual=True)(x)))


BOUNDED = {"bounds": (0, 6)}
FIELDS = [(name, 0, 1) for name in "abcd"]
NETWORKS = {
    "UNet": unet,
    "Segmenter": lambda: M.Segmenter([1, 2], 0.25, FIELDS, channels=(8, 8)),
    "ResNet": lambda: on_points(M.ResNet(3, [8, 8], blocks=1)),
    "SecondBackbone": lambda: on_points(
        M.SecondBackbone((24, 24, 24), [8, 8], filters=8), **BOUNDED
    ),
    "VoxelBackbone8x": lambda: on_points(M.VoxelBackbone8x((24, 24, 24)), **BOUNDED),
    "MinkUNet": lambda: on_points(M.MinkUNet(3, width=1 / 8)),
    "SPVCNN": lambda: M.SPVCNN(3, 0.25, width=1 / 8),
    "PointTransformerV3": lambda: on_points(
        M.PointTransformerV3([1, 1], [8, 16], [1, 2], [1], [8], [1])
    ),
    "LitePT": lambda: on_points(M.LitePT([1, 1], [8, 12], [1, 2], [0], [8], [1], conv_levels=1)),
    "Detector": lambda: M.Detector(
        2, 0.25, (0, 6), map_channels=(8, 8), score_threshold=0, max_boxes=3
    ),
}


def inputs_of(count, batch=2):
    return make_batch("", batch, count)[0]


def built(make):
    model, rng = make(), np.random.default_rng(0)
    model(inputs_of(9))
    model.set_weights([w + rng.uniform(-0.05, 0.05, w.shape) for w in model.get_weights()])
    return model


def quantized(model):
    return tso.quantize(model, (inputs_of(count) for count in (0, 900, 1000)))


def scores(output):
    return np.asarray(output["scores"] if isinstance(output, dict) else output, np.float32)


def relative_error(actual, expected):
    return np.linalg.norm(scores(actual) - scores(expected)) / np.linalg.norm(scores(expected))


def kernel_types(model):
    return [layer.kernel.dtype for layer in all_layers(model) if isinstance(layer, ConvBase)]


@pytest.fixture(scope="module")
def small():
    return quantized(built(unet))


def test_every_network_is_listed():
    assert sorted(NETWORKS) == sorted(M.__all__)


@pytest.mark.parametrize("name", ["UNet", *slow_cases(*list(NETWORKS)[1:])])
def test_a_network_stays_close_and_saves(name, tmp_path):
    model, inputs = built(NETWORKS[name]), inputs_of(800)
    before = model(inputs)
    small = quantized(model)
    assert_equal(scores(model(inputs)), scores(before))
    assert set(kernel_types(model)) == {"float32"}
    assert kernel_types(small).count("int8") >= len(kernel_types(small)) / 2
    assert 0 < relative_error(small(inputs), before) < 0.05

    small.save(tmp_path / "small.keras")
    loaded = keras.saving.load_model(tmp_path / "small.keras")
    assert kernel_types(loaded) == kernel_types(small)
    assert not loaded.trainable_weights
    assert_equal(scores(loaded(inputs)), scores(small(inputs)))


def test_what_stays_in_float():
    def body(x):
        x = L.SubmanifoldConv(16, 3, activation="relu")(x)
        x = L.SubmanifoldConv(16, 3)(L.SubmanifoldConv(16, 3, groups=4)(x))
        coarse = L.SparseConv(4, 2, 2)(L.PermutohedralConv(16)(x))
        return L.Linear(3)(L.Concat()([L.SparseConvTranspose(8, 2, 2)(coarse, target=x), x]))

    types = kernel_types(quantized(built(lambda: on_points(body))))
    assert [kind == "int8" for kind in types] == [False, False, True, False, True, False, False]


def test_a_few_points_are_no_calibration():
    with pytest.raises(ValueError, match="32 sites or more"):
        tso.quantize(built(unet), [inputs_of(5)])


def test_an_outlier_in_the_calibration_never_ruins_the_model():
    model, inputs, spoilt = built(unet), inputs_of(800), inputs_of(900)
    spoilt[1][0, 0] = -9999
    with pytest.raises(ValueError, match=r"Nothing can be quantized.*outliers"):
        tso.quantize(model, [spoilt])

    def body(x):  # Only the second branch sees the outlier's size.
        bounded = L.SubmanifoldConv(8, 3)(L.SubmanifoldConv(8, 1, activation="tanh")(x))
        return L.Linear(3)(L.Add()([bounded, L.SubmanifoldConv(8, 3)(L.Linear(8)(x))]))

    model = built(lambda: on_points(body))
    with pytest.warns(UserWarning, match="stay in float"):
        small = tso.quantize(model, [spoilt])
    assert 0 < relative_error(small(inputs), model(inputs)) < 0.05


def test_a_graph_fuses_the_norm_and_keeps_the_bits(small):
    traced = tf.function(small).get_concrete_function(
        tf.nest.map_structure(tf.constant, inputs_of(500))
    )
    assert count_ops(traced.graph, "SparseOps>BatchNorm") == 0
    assert count_ops(traced.graph, "SparseOps>QuantizedSparseConv") > 0
    assert_equal(tf.function(small)(inputs_of(500)), small(inputs_of(500)))


def test_tiles_change_no_bit(small, rng):
    points, features = rng.uniform(0, [60, 3, 1], (3000, 3)), rng.standard_normal((3000, 4), "f4")
    whole = small([points[None], features[None]])[0]
    assert_equal(tso.predict_tiled(small, points, features, tile_size=15), whole)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("export", "error"), [(keras.Model.export, 0), (tso.export_portable, 1e-3)]
)
def test_both_exports(small, export, error, tmp_path):
    export(small, tmp_path / "model", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "model")
    assert relative_error(loaded.serve(inputs_of(500)), small(inputs_of(500))) <= error
    assert loaded.serve(inputs_of(0)).shape == (2, 0, 3)
    assert sum(v.dtype == tf.int8 for v in loaded.variables) == 2 * kernel_types(small).count(
        "int8"
    )


def test_a_float_network_takes_int8_weights(small, tmp_path):
    small.save_weights(tmp_path / "small.weights.h5")
    model = unet()
    model.load_weights(tmp_path / "small.weights.h5")
    assert len(model.weights) == len(small.weights)
    traced = tf.function(model)
    assert_equal(traced(inputs_of(50)), small(inputs_of(50)))

    other = quantized(built(unet))
    other.save_weights(tmp_path / "other.weights.h5")
    model.load_weights(tmp_path / "other.weights.h5")
    assert_equal(traced(inputs_of(50)), other(inputs_of(50)))


@pytest.mark.filterwarnings("ignore:The model does not have any trainable")
def test_loops_that_ran_before_int8_weights_were_loaded_use_them(small, tmp_path):
    small.save_weights(tmp_path / "small.weights.h5")
    model, inputs, labels = unet(), inputs_of(50), np.zeros((2, 50), np.int32)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("sgd", loss)
    model.predict(inputs, verbose=0)
    model.fit(inputs, labels, verbose=0)
    model.load_weights(tmp_path / "small.weights.h5")
    history = model.fit(inputs, labels, verbose=0).history
    assert history["loss"][0] == pytest.approx(float(loss(labels, small(inputs))), rel=1e-5)
    assert_equal(model.predict(inputs, verbose=0), small(inputs))


@pytest.mark.parametrize("subclassed", [False, True])
def test_calibrating_on_the_batches_that_fit_takes(subclassed):
    inputs, labels = tuple(inputs_of(50)), np.zeros((2, 50))
    fields = [(name, 0, 1) for name in "abcd"]
    model = tso.models.Segmenter([0, 1], 0.5, fields, channels=[8]) if subclassed else unet()
    model(inputs)
    expected = tso.quantize(model, [inputs])(inputs)
    labelled = tf.data.Dataset.from_tensors((inputs, labels, labels))
    assert_equal(tso.quantize(model, labelled)(inputs), expected)


SCORE = """
import sys, keras, numpy as np, tf_sparse_ops
from tests.layers.every_layer import make_batch
print(np.array(keras.saving.load_model(sys.argv[1])(make_batch("", 2, 200)[0])).tobytes().hex())
"""


@pytest.mark.slow
def test_every_instruction_set_gives_the_same_bits(small, tmp_path):
    small.save(tmp_path / "small.keras")
    for isa in tso.build_info()["cpu_isas"][:-1]:
        printed = run_forked("-c", SCORE, tmp_path / "small.keras", TFSO_CPU_ISA=isa)
        assert printed.strip() == small(inputs_of(200)).numpy().tobytes().hex(), isa


def test_a_compiled_model_of_the_users_own_class_under_mixed_precision(tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")

    class Own(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs, autocast=False)
            self.inner = unet()

        def call(self, inputs):
            return self.inner(inputs)

    model = built(Own)
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_weights)
    small = quantized(model)
    assert not small.compiled
    assert small(inputs_of(500)).dtype == tf.bfloat16
    assert relative_error(small(inputs_of(500)), model(inputs_of(500))) < 0.05


def test_mistakes_are_named(small):
    model, unsaved = built(unet), built(unet)
    unsaved.layers[3].encoder_0_0.first.norm.epsilon = 9.0
    for arguments, message in [
        ((small, [inputs_of(9)]), "already quantized"),
        ((unsaved, [inputs_of(9)]), "gives other outputs"),
        ((model, []), "at least one input"),
        ((model, [inputs_of(0)]), "32 sites or more"),
        ((model, inputs_of(9)[0]), "Put a single one in a list"),
        ((M.UNet(), [inputs_of(9)]), "no weights yet"),
        ((on_points(L.Linear(3)), [inputs_of(9)]), "8 or more input channels"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            tso.quantize(*arguments)


def test_keras_knows_which_layers_are_int8(small):
    convolutions = [layer for layer in all_layers(small) if isinstance(layer, ConvBase)]
    modes = [layer.quantization_mode or "float32" for layer in convolutions]
    assert modes == kernel_types(small)
    summary = small.quantization_summary(verbose=False)
    assert [layer.path in summary for layer in convolutions] == [mode == "int8" for mode in modes]


def test_keras_own_quantization_changes_no_layer_unless_ours_are_filtered_out():
    def body(x):
        x = L.Pointwise(keras.layers.Dense(8, name="first"))(x)
        return L.Pointwise(keras.layers.Dense(8))(L.SubmanifoldConv(8, 3, name="conv")(x))

    model = built(lambda: on_points(body))
    expected = model(inputs_of(50))
    for call in (model.quantize, model.get_layer("conv").quantize):
        with pytest.raises(ValueError, match=r"tso\.quantize"):
            call("int8")
    for filters in (["first", "conv"], "first|conv", lambda layer: True):
        with pytest.raises(ValueError, match=r"on conv.*tso\.quantize"):
            model.quantize("int8", filters=filters)
    assert {weight.dtype for weight in model.weights} == {"float32"}
    model.quantize("int8", filters="first", verbose=False)
    assert 0 < relative_error(model(inputs_of(50)), expected) < 0.05
