"""The published networks load their originals' state dicts, and give the recorded outputs."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, needs_data, only_on_the_cpu, recorded_network

pytestmark = needs_data
L, M = tso.layers, tso.models
both_recordings = pytest.mark.parametrize("version", "ab")
AS_XYZ = [0, 3, 2, 1]


def check_levels(levels, arrays, names, columns=slice(None)):
    for name in names:
        wanted, _ = tso.from_coords(
            arrays[f"{name}_coords"][:, columns], arrays[f"{name}_features"]
        )
        assert_equal(levels[name]["coords"], wanted["coords"])
        assert_close(levels[name]["features"], wanted["features"], 1e-4)


def built(model, channels=4):
    model(L.GridInput(channels, 3))
    return model


def small_transformer(spec, depth=None):
    names = ("depths", "channels", "num_head")
    sizes = [spec[f"{side}_{name}"] for side in ("enc", "dec") for name in names]
    return built(M.PointTransformerV3(*sizes, patch_size=16, depth=depth), 6)


@both_recordings
def test_torchsparses_two_orders_of_taps(version):
    arrays, _, state = recorded_network(f"torchsparse_ops_{version}")
    grid, site = tso.from_coords(arrays["coords"], arrays["features"])
    subm, down = built(L.SubmanifoldConv(5, 3), 3), built(L.SparseConv(6, 2, 2), 3)
    up = built(L.SparseConvTranspose(4, 2, 2), 6)
    tso.load_state_dict({"subm": subm, "down": down, "up": up}, state, "torchsparse")
    assert_close(tso.to_points(subm(grid), site), arrays["subm"])
    check_levels({"down": down(grid)}, arrays, ["down"])
    assert_close(tso.to_points(up(down(grid), target=grid), site), arrays["up"])


@only_on_the_cpu
@both_recordings
def test_minkunet(version):
    arrays, spec, state = recorded_network(f"spvnas_minkunet_{version}")
    model = built(M.MinkUNet(spec["num_classes"], width=spec["cr"]))
    tso.load_state_dict(model, state, "torchsparse")
    grid, site = tso.from_coords(arrays["coords"], arrays["features"])
    output, levels = model(grid, return_levels=True)
    check_levels(levels, arrays, ["stem", "stage4"])
    assert_close(tso.to_points(output, site), arrays["out"], 1e-4)


@only_on_the_cpu
@both_recordings
def test_spvcnn(version):
    arrays, spec, state = recorded_network(f"spvnas_spvcnn_{version}")
    model = M.SPVCNN(spec["num_classes"], spec["vres"], width=spec["cr"])
    model([keras.Input((None, 3)), keras.Input((None, 4))])
    tso.load_state_dict(model, state, "torchsparse")
    lengths = np.bincount(arrays["coords"][:, 0])
    is_point = np.arange(lengths.max() + 5) < lengths[:, None]
    rows = np.full((*is_point.shape, 7), np.nan, np.float32)
    rows[is_point] = np.c_[arrays["coords"][:, 1:] * spec["pres"], arrays["features"]]
    output, levels = model([rows[..., :3], rows[..., 3:]], return_levels=True)
    check_levels(levels, arrays, ["stem", "stage4"])
    assert_close(output.numpy()[is_point], arrays["out"], 1e-4)
    assert not output.numpy()[~is_point].any()


@only_on_the_cpu
@both_recordings
def test_voxel_backbone(version):
    arrays, spec, state = recorded_network(f"pcdet_backbone8x_{version}")
    model = built(M.VoxelBackbone8x(spec["grid_size"]))
    tso.load_state_dict(model, state, "openpcdet")
    for extent in (spec["grid_size"], spec["spatial_shape"][::-1], [-1] * 3):
        coords = arrays["coords"][:, AS_XYZ]
        grid, _ = tso.from_coords(coords, arrays["features"], shape=[2, *extent])
        output, levels = model(grid, return_levels=True)
        check_levels(levels, arrays, ["conv4"], AS_XYZ)
        assert_equal(
            levels["conv_out"]["coords"], np.unique(arrays["out_coords"][:, AS_XYZ], axis=0)
        )
        assert_close(output, arrays["out"].transpose(AS_XYZ), 1e-4)


@only_on_the_cpu
@both_recordings
def test_point_transformer(version):
    arrays, spec, state = recorded_network(f"ptv3_{version}")
    # The original took the depth from the whole batch.
    model = small_transformer(spec, depth=int(arrays["coords"][:, 1:].max()).bit_length())
    tso.load_state_dict(model, state, "pointcept")
    grid, site = tso.from_coords(arrays["coords"], arrays["features"])
    output, levels = model(grid, return_levels=True)
    check_levels(levels, arrays, ["embedding", "enc0", "enc1", "enc2", "dec1"])
    assert_close(tso.to_points(output, site), arrays["out"], 1e-4)


@only_on_the_cpu
@both_recordings
def test_point_transformers_default_depth_is_the_originals_for_the_largest_sample(version):
    arrays, spec, state = recorded_network(f"ptv3_{version}")
    model = small_transformer(spec)
    tso.load_state_dict(model, state, "pointcept")
    grid, site = tso.from_coords(arrays["coords"], arrays["features"])
    samples = arrays["coords"][:, 0]
    is_largest = samples == samples[arrays["coords"][:, 1:].max(1).argmax()]
    output = tso.to_points(model(grid), site).numpy()
    assert_close(output[is_largest], arrays["out"][is_largest], 1e-4)


@only_on_the_cpu
@both_recordings
def test_litept(version):
    arrays, spec, state = recorded_network(f"litept_{version}")
    names = ("depths", "channels", "num_head")
    sizes = [spec[f"{side}_{name}"] for side in ("enc", "dec") for name in names]
    options = {"patch_size": spec["enc_patch_size"][0], "rotary_base": spec["rotary_base"]}
    grid, site = tso.from_coords(arrays["coords"], arrays["features"])

    # The original took the depths from the whole batch.
    model = built(M.LitePT(*sizes, **options, depth=spec["curve_depths"]), spec["in_channels"])
    assert tso.load_state_dict(model, state, "pointcept") == ([], [])
    output, levels = model(grid, return_levels=True)
    check_levels(levels, arrays, set(levels) - {"dec0"})
    assert_close(tso.to_points(output, site), arrays["out"], 1e-4)

    # As in a published checkpoint. The largest sample alone has the whole batch's depths.
    checkpoint = {f"module.backbone.{key}": values for key, values in state.items()}
    checkpoint |= {"module.seg_head.weight": np.ones((3, 8)), "module.seg_head.bias": np.ones(3)}
    model, head = built(M.LitePT(*sizes, **options), spec["in_channels"]), built(L.Linear(3), 8)
    tso.load_state_dict({"backbone": model, "seg_head": head}, checkpoint, "pointcept")
    samples = arrays["coords"][:, 0]
    is_largest = samples == samples[arrays["coords"][:, 1:].max(1).argmax()]
    output = tso.to_points(model(grid), site).numpy()
    assert_close(output[is_largest], arrays["out"][is_largest], 1e-4)


def test_a_transformer_keeps_its_axes_and_its_epsilons():
    _, spec, state = recorded_network("ptv3_a")
    model, norm = small_transformer(spec), built(L.LayerNormalization(), 3)
    with pytest.raises(ValueError, match="positions in the source's order"):
        tso.load_state_dict(model, state, "pointcept", axes="zyx")
    with pytest.raises(ValueError, match=r"original's epsilons, \[1e-05, 0.001\]"):
        tso.load_state_dict(model, state, "pointcept", epsilon=1e-5)

    checkpoint = {f"backbone.{key}": values for key, values in state.items()}
    checkpoint |= {"norm.weight": np.ones(3), "norm.bias": np.ones(3)}
    layers = {"backbone": model, "norm": norm}
    tso.load_state_dict(layers, checkpoint, "pointcept", axes="xyz", epsilon=1e-6)
    assert (model.embedding.norm.epsilon, norm.epsilon) == (1e-3, 1e-6)


def test_a_whole_detectors_checkpoint_from_spconv_1():
    _, spec, state = recorded_network("pcdet_backbone8x_a")
    new, old = (built(M.VoxelBackbone8x(spec["grid_size"])) for _ in range(2))
    tso.load_state_dict(new, state, "openpcdet")
    checkpoint = {"module.dense_head.conv_cls.bias": np.ones(3)}
    for key, values in state.items():
        checkpoint[f"module.backbone_3d.{key}"] = (
            np.moveaxis(values, 0, -1) if values.ndim else values
        )
    with pytest.raises(ValueError, match=r"No layer takes \['module.dense_head.conv_cls.bias'\]"):
        tso.load_state_dict(old, checkpoint, "openpcdet")
    tso.load_state_dict(old, checkpoint, "openpcdet", strict=False)
    tf.nest.map_structure(assert_equal, old.get_weights(), new.get_weights())


def test_every_missing_and_unused_key_is_named():
    _, spec, state = recorded_network("pcdet_backbone8x_a")
    model = built(M.VoxelBackbone8x(spec["grid_size"]))
    state["conv9.0.weight"] = state.pop("conv_out.0.weight")
    del state["conv1.0.1.bias"]
    message = r"need \['conv1.0.1.bias', 'conv_out.0.weight'\].*takes \['conv9.0.weight'\]"
    with pytest.raises(ValueError, match=message):
        tso.load_state_dict(model, state, "openpcdet")
    with pytest.raises(ValueError, match="`library` must be 'openpcdet'"):
        tso.load_state_dict(model, state, "spconv")


@pytest.mark.parametrize("library", ["openpcdet", "spconv"])
def test_second_backbone_at_any_depth_points_to_the_model_for_openpcdets_weights(library):
    _, spec, state = recorded_network("pcdet_backbone8x_a")
    backbone, grid = M.SecondBackbone(spec["grid_size"]), L.GridInput(4, 3)
    outer = keras.Model(grid, backbone(grid))
    checkpoint = {f"module.backbone_3d.{key}": state[key] for key in sorted(state)}
    for layers in (backbone, outer, [outer], {"backbone_3d": outer}):
        with pytest.raises(ValueError, match="VoxelBackbone8x"):
            tso.load_state_dict(layers, checkpoint, library, axes="zyx", epsilon=1e-3)


def test_minkunet_without_its_head_and_inside_a_checkpoint():
    _, spec, state = recorded_network("spvnas_minkunet_a")
    whole, model = (built(M.MinkUNet(n, width=spec["cr"])) for n in (spec["num_classes"], 3))
    assert tso.load_state_dict(whole, state, "torchsparse") == ([], [])
    head = model.classifier.get_weights()
    body = {f"net.{key}": state[key] for key in sorted(state) if "classifier" not in key}
    body["optimizer.state.0.exp_avg"] = np.ones(3)
    with pytest.raises(ValueError, match=r"under \['net'\]. Pass `{'net': model}`"):
        tso.load_state_dict(model, body, "torchsparse", strict=False)
    with pytest.raises(ValueError, match=r"classifier.0.bias.*strict=False"):
        tso.load_state_dict({"net": model}, body, "torchsparse")
    with pytest.warns(UserWarning, match="classifier.0.weight"):
        left = tso.load_state_dict({"net": model}, body, "torchsparse", strict=False)
    assert left.missing == ["net.classifier.0.bias", "net.classifier.0.weight"]
    assert left.unused == ["optimizer.state.0.exp_avg"]
    for name in ("stem", "stage3", "up4"):
        loaded, wanted = (getattr(net, name).get_weights() for net in (model, whole))
        tf.nest.map_structure(assert_equal, loaded, wanted)
    tf.nest.map_structure(assert_equal, model.classifier.get_weights(), head)
