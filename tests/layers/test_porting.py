"""Each layout is checked by doing the other library's arithmetic on its own array."""

import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, grid_at, run_python

L = tso.layers
SIZE = (2, 3, 1)


def built(layer, channels=4, ndim=3):
    layer(L.GridInput(channels, ndim))
    return layer


def response(layer, tap, channel):
    """The output for a single 1 that `tap` reads."""
    features = np.eye(4, dtype=np.float32)[channel, None]
    source, destination = [[0, *tap]], [[0, 0, 0, 0]]
    if isinstance(layer, L.SparseConvTranspose):
        source, destination = destination, source
    grid, _ = tso.from_coords(source, features)
    target, _ = tso.from_coords(destination, None)
    return layer(grid, target=target)["features"]


@pytest.mark.parametrize("kind", [L.SparseConv, L.SparseConvTranspose])
@pytest.mark.parametrize(
    ("library", "groups", "name", "shape", "row"),
    [
        ("spconv", 1, "weight", (6, *SIZE, 4), lambda w, t, c: w[:, t[0], t[1], t[2], c]),
        ("MinkowskiEngine", 1, "kernel", (6, 4, 6), lambda w, t, c: w[t[0] + 2 * t[1], c]),
        (
            "sparseconvnet",
            2,
            "weight",
            (6, 2, 2, 3),
            lambda w, t, c: np.kron(np.eye(2)[c // 2], w[3 * t[0] + t[1], c // 2, c % 2]),
        ),
    ],
)
def test_kernels_that_are_not_cubes(rng, kind, library, groups, name, shape, row):
    """`row(weights, tap, channel)` is what the other library makes of a 1 in that channel."""
    layer, weights = built(kind(6, SIZE, 2, groups=groups, use_bias=False)), rng.random(shape)
    tso.load_state_dict(layer, {name: weights}, library)
    for tap in np.ndindex(SIZE):
        for channel in (0, 3):
            assert_close(response(layer, tap, channel), [row(weights, tap, channel)])


def test_spconv_reads_a_pointwise_kernel_as_a_matrix_only_at_stride_1(rng):
    weights = rng.random((6, 1, 1, 1, 4), np.float32)
    for stride, matrix in ((1, weights.reshape(4, 6)), (2, weights.reshape(6, 4).T)):
        layer = built(L.SparseConv(6, 1, stride, use_bias=False))
        tso.load_state_dict(layer, {"weight": weights}, "spconv")
        assert_equal(layer.kernel[0, 0, 0], matrix)


def test_the_second_centre_of_a_hexagonal_kernel_is_kept():
    layer = built(L.PermutohedralConv(1, use_bias=False), 1, 2)
    tso.load_state_dict(layer, {"weight": 2.0 ** np.arange(7)[:, None, None]}, "sparseconvnet")
    assert_equal(layer(grid_at([[0, -1], [0, 0]], [0, 1]))["features"], [[64], [1 + 8]])


def test_dense_layers_and_nested_modules(rng):
    head = built(L.Pointwise(keras.layers.Dense(3)))
    image = keras.Sequential(
        [
            keras.Input((5, 5, 4)),
            keras.layers.Conv2D(3, (1, 2), use_bias=False),
            keras.layers.Conv2DTranspose(2, (2, 1), use_bias=False),
            keras.layers.BatchNormalization(scale=False, center=False),
        ]
    )
    shapes = {
        "bev.0.weight": (3, 4, 1, 2),
        "bev.1.weight": (3, 2, 2, 1),
        "bev.2.running_mean": (2,),
        "bev.2.running_var": (2,),
        "head.linear.weight": (3, 4),
        "head.linear.bias": (3,),
    }
    state = {key: rng.random(shape, np.float32) for key, shape in shapes.items()}
    tso.load_state_dict({"head": head, "bev": image}, state, "minkowskiengine", epsilon=1e-5)
    assert_equal(head.layer.kernel.numpy(), state["head.linear.weight"].T)
    assert_equal(image.layers[0].kernel[0, 1], state["bev.0.weight"][..., 0, 1].T)
    assert_equal(image.layers[1].kernel[1, 0], state["bev.1.weight"][..., 1, 0].T)
    assert_equal(image.layers[2].moving_variance.numpy(), state["bev.2.running_var"])


def test_our_networks_list_their_layers_in_the_order_of_their_use():
    backbone = built(tso.models.SecondBackbone(8, [2, 3], blocks=1, filters=5))
    kernels = [(2, 3, 3, 3, 4), (3, 3, 3, 3, 2), (3, 3, 3, 3, 3), (5, 1, 1, 3, 3)]
    state = {}
    for index, shape in enumerate(kernels):
        state[f"{index}.0.weight"] = np.full(shape, index)
        for name in ("weight", "bias", "running_mean", "running_var"):
            state[f"{index}.1.{name}"] = np.full(shape[0], index)
    tso.load_state_dict(backbone, state, "spconv", epsilon=1e-3)
    assert_equal(backbone.level_1_0.norm.beta.numpy(), [2] * 3)
    assert np.all(backbone.squash.conv.kernel.numpy() == 3)


def test_a_list_keeps_its_place_among_the_attributes():
    first, second, third = (built(L.SubmanifoldConv(4, 1, use_bias=False)) for _ in range(3))
    network = keras.Model()
    network.stem, network.blocks, network.head = first, [second], third
    network.built = True
    state = {f"{index}.weight": np.full((4, 1, 1, 1, 4), index) for index in range(3)}
    tso.load_state_dict(network, state, "spconv")
    assert [layer.kernel.numpy().max() for layer in (first, second, third)] == [0, 1, 2]


@pytest.mark.parametrize("base", [keras.Layer, keras.Model])
def test_lists_are_paired_one_after_another_as_in_pytorch(base):
    network = base()
    network.a, network.b = [], []
    for _ in range(2):
        network.a.append(built(L.SubmanifoldConv(1, 1, use_bias=False), 1))
        network.b.append(built(L.SubmanifoldConv(1, 1, use_bias=False), 1))
    network.built = True
    keys = ["a.0", "a.1", "b.0", "b.1"]
    state = {f"{key}.kernel": [[value]] for value, key in enumerate(keys)}
    tso.load_state_dict(network, state, "minkowskiengine")
    assert [layer.kernel.numpy().item() for layer in (*network.a, *network.b)] == [0, 1, 2, 3]


GOOD = {"a.weight": np.ones((2, 3, 3, 3, 4)), "a.bias": np.ones(2)}


@pytest.mark.parametrize(
    ("state", "library", "message"),
    [
        ({**GOOD, "a.bias": np.ones(3)}, "spconv", r"'a.bias'.*\(2,\).*\(3,\)"),
        (GOOD, "sparseconvnet", r"'a.weight'.*\(27, 1, 4, 2\).*\(2, 3, 3, 3, 4\)"),
        (GOOD, "minkowskiengine", "'a.kernel'"),
        ({"a.weight": GOOD["a.weight"]}, "spconv", "'a.bias'.*lacks"),
        ({**GOOD, "b.weight": np.ones(1)}, "spconv", r"No layer takes \['b.weight'\]"),
        ({}, "spconv", "0 modules"),
        (GOOD, "mmcv", "`library`.*mmcv"),
    ],
)
def test_a_misfit_names_its_key_and_changes_nothing(state, library, message):
    layer = built(L.SubmanifoldConv(2, 3))
    before = layer.kernel.numpy()
    with pytest.raises(ValueError, match=message):
        tso.load_state_dict(layer, state, library)
    assert_equal(layer.kernel.numpy(), before)


@pytest.mark.parametrize("axes", ["zxy", (2, 0, 1)])
@pytest.mark.parametrize("library", ["spconv", "minkowskiengine"])
def test_the_axes_of_the_source_may_have_another_order(rng, axes, library):
    theirs, ours = (built(L.SparseConv(6, size, use_bias=False)) for size in ((5, 2, 3), (2, 3, 5)))
    state = {"weight": rng.random((6, 5, 2, 3, 4)), "kernel": rng.random((30, 4, 6))}
    tso.load_state_dict(theirs, state, library, strict=False)
    tso.load_state_dict(ours, state, library, strict=False, axes=axes)
    assert_equal(ours.kernel.numpy(), theirs.kernel.numpy().transpose(1, 2, 0, 3, 4))


def test_openpcdets_map_has_y_before_x(rng):
    neck, weights = keras.layers.Conv2D(6, (2, 3), use_bias=False), rng.random((6, 4, 3, 2))
    neck.build((None, None, None, 4))
    tso.load_state_dict(neck, {"weight": weights}, "openpcdet")
    assert_close(neck.kernel.numpy(), weights.T)


@pytest.mark.parametrize(("axes", "message"), [("zyy", "each axis once"), ("yx", "all 3 axes")])
def test_axes_that_do_not_fit_are_refused(axes, message):
    with pytest.raises(ValueError, match=message):
        tso.load_state_dict(built(L.SubmanifoldConv(2, 3)), GOOD, "spconv", axes=axes)


@pytest.mark.parametrize("name", ["a", "module.a"])
def test_the_prefix_from_several_gpus_may_be_named_or_not(name):
    layer = built(L.SubmanifoldConv(2, 3))
    tso.load_state_dict({name: layer}, {f"module.{k}": v for k, v in GOOD.items()}, "spconv")
    assert_equal(layer.bias.numpy(), [1, 1])


def test_a_layer_must_be_built():
    with pytest.raises(ValueError, match="no weights yet"):
        tso.load_state_dict(L.SubmanifoldConv(2, 3), GOOD, "spconv")


@pytest.mark.slow
def test_pytorch_is_not_imported():
    assert run_python("-c", "import sys, tf_sparse_ops; print('torch' in sys.modules)") == "False\n"
