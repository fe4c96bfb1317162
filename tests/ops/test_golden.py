"""Outputs and gradients recorded from SparseConvNet, spconv and MinkowskiEngine."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    assert_close,
    assert_equal,
    data_path,
    golden_cases,
    needs_data,
    with_gradients,
)
from tests.ops.boxes import test_bbox_overlaps


def _grid(case, features, coords="coords", extent="spatial_shape"):
    shape = [case["batch_size"], *case[extent]]
    return tso.from_coords(case[coords], features, shape=shape, reduce="unique")[0]


def _assert_output(output, case):
    assert_equal(output["coords"], case["out_coords"])
    assert_close(output["features"], case["out_features"])


def _convolve(case, features, kernel, bias=None):
    grid = _grid(case, features)
    size, dilation = np.array(case["kernel_size"]), case.get("dilation", 1)
    if case["op"] == "submanifold_conv":
        # The other libraries give an even kernel its extra tap on the low side.
        padding = size // 2 * dilation
        return tso.submanifold_conv(
            grid, kernel, padding=padding, dilation_rate=dilation, bias=bias
        )

    padding = np.broadcast_to(case.get("padding", 0), size.shape)
    window = {"strides": case.get("stride", 1), "dilation_rate": dilation, "bias": bias}
    if case["op"] == "conv":
        return tso.conv(grid, kernel, padding=padding, **window)
    if case["op"] == "inverse_conv":
        target = _grid(case, None, "target_coords", "out_spatial_shape")
        return tso.conv_transpose(grid, kernel, padding=padding, target=target, **window)
    # spconv's output size leaves the dilation out, which cuts the dense result at the high end.
    cut = (np.array(dilation) - 1) * (size - 1)
    return tso.conv_transpose(grid, kernel, padding=np.stack([padding, padding + cut], 1), **window)


@golden_cases("submanifold_conv", "conv", "inverse_conv", "transposed_conv")
def test_convolution(case):
    names = [name for name in ("features", "kernel", "bias") if name in case]
    arrays = {name: case[name] for name in names + [f"grad_{name}" for name in names]}
    if case["op"] in ("inverse_conv", "transposed_conv"):
        for name in ("kernel", "grad_kernel"):
            arrays[name] = arrays[name].swapaxes(-1, -2)

    output, grads = with_gradients(
        lambda *inputs: _convolve(case, *inputs), [arrays[name] for name in names], case["grad_out"]
    )
    _assert_output(output, case)
    assert_equal(output["shape"], [case["batch_size"], *case["out_spatial_shape"]])
    for name, grad in zip(names, grads, strict=True):
        assert_close(grad, arrays[f"grad_{name}"])


def _input_layer(case, features):
    coords = case["coords"]
    return tso.from_coords(
        coords,
        features,
        shape=[case["batch_size"], *case["spatial_shape"]],
        mask=coords[..., 0] >= 0,
        reduce=case["reduce"],
    )


@golden_cases("input_layer", "bl_input_layer")
def test_input_layer(case):
    grid, [grad] = with_gradients(
        lambda features: _input_layer(case, features)[0], [case["features"]], case["grad_out"]
    )
    assert_equal(grid["coords"], case["out_coords"])
    assert_close(grid["features"], case["out_features"])
    assert_close(grad, case["grad_features"])


@golden_cases("input_layer", "bl_input_layer")
def test_output_layer(case):
    grid, site = _input_layer(case, case["features"])
    served = np.ones((*site.shape, 1), np.float32)
    if case["reduce"] in ("first", "last"):
        # SparseConvNet serves only the point that won its site. We serve every point.
        index = np.arange(served.size, dtype=np.float32).reshape(served.shape)
        served = np.float32(tso.to_points(_input_layer(case, index)[0], site) == index)
        assert served.mean() < 1

    def output_layer(features):
        return tso.to_points({**grid, "features": features}, site)

    points, [grad] = with_gradients(
        output_layer, [case["site_features"]], case["grad_point_features"] * served
    )
    assert_close(points * served, case["point_features"])
    assert_close(grad, case["grad_site_features"])
    rows = np.vstack([case["site_features"], np.zeros_like(case["site_features"][:1])])
    assert points.numpy() == pytest.approx(rows[site], abs=0)


@golden_cases("permutohedral_conv")
def test_permutohedral(case):
    def convolve(features, kernel, bias):
        if case["coords"].shape[1] == 3:
            # The peer's tap 0 reads the centre, our tap 3, where ours reads the sixth neighbour.
            kernel = tf.concat(
                [0 * kernel[:1], kernel[1:3], kernel[3:4] + kernel[:1], kernel[4:]], 0
            )
        return tso.permutohedral_conv(_grid(case, features), kernel, bias=bias)

    names = ("features", "kernel", "bias")
    inputs = [case.get(name, np.zeros(case["kernel"].shape[-1], np.float32)) for name in names]
    output, grads = with_gradients(convolve, inputs, case["grad_out"])
    _assert_output(output, case)
    for name, grad in zip(names, grads, strict=True):
        if name in case:
            assert_close(grad, case[f"grad_{name}"])


def _window(case):
    names = {"stride": "strides", "padding": "padding", "dilation": "dilation_rate"}
    return {ours: case[theirs] for theirs, ours in names.items() if theirs in case}


@golden_cases("avg_pool", "unpool")
def test_linear_pooling(case):
    def pool(features):
        grid, size = _grid(case, features), case["kernel_size"]
        if case["op"] == "avg_pool":
            return tso.avg_pool(grid, size, divisor=case["divisor"], **_window(case))
        target = _grid(case, None, "target_coords", "out_spatial_shape")
        return tso.unpool(grid, target, size, **_window(case))

    output, [grad] = with_gradients(pool, [case["features"]], case["grad_out"])
    _assert_output(output, case)
    assert_equal(output["shape"], [case["batch_size"], *case["out_spatial_shape"]])
    assert_close(grad, case["grad_features"])


@golden_cases("max_pool")
def test_max_pool(case):
    output, [grad] = with_gradients(
        lambda x: tso.max_pool(_grid(case, x), case["kernel_size"], **_window(case)),
        [case["features"]],
        case["grad_out"],
    )
    assert_equal(output["shape"], [case["batch_size"], *case["out_spatial_shape"]])
    if not case["floor_at_zero"]:
        _assert_output(output, case)
        assert_close(grad, case["grad_features"])
        return

    # These peers never go below 0, and give every tied input the whole gradient. We return the
    # true maximum, and give the gradient to the first.
    window = [case.get(k, v) for k, v in {"stride": 1, "dilation": 1, "padding": 0}.items()]
    pairs = reference.pairs(case["coords"], case["out_coords"], case["kernel_size"], *window)
    expected, expected_grad = reference.pool(case["features"], pairs, case["grad_out"], "max")
    assert expected.min() < 0
    assert_equal(output["features"], expected)
    assert_close(grad, expected_grad)

    def floored(features):
        pooled = tso.max_pool(_grid(case, features), case["kernel_size"], **_window(case))
        return {**pooled, "features": tf.nn.relu(pooled["features"])}

    output, [grad] = with_gradients(floored, [case["features"]], case["grad_out"])
    _assert_output(output, case)
    assert_close(grad[:, :3], case["grad_features"][:, :3])  # Channel 3 has the ties.


@golden_cases("active_pool", "sparse_to_dense")
def test_to_a_tensor(case):
    def convert(features):
        if case["op"] == "sparse_to_dense":
            return tso.to_dense(_grid(case, features))
        return tso.global_pool(_grid(case, features), reduce="mean" if case["average"] else "sum")

    output, [grad] = with_gradients(convert, [case["features"]], case["grad_out"])
    assert_close(output, case["out"])
    assert_close(grad, case["grad_features"])


@golden_cases("sparsify")
def test_sparsify(case):
    grid = _grid(case, case["features"])
    _assert_output(tso.prune(grid, grid["features"][:, 0] > 0), case)


@golden_cases("append")
def test_append(case):
    grids = [_grid(case, case["features"]), _grid(case, case["features_b"], "coords_b")]
    _assert_output(tso.append(grids), case)


@golden_cases("threshold_dense")
def test_threshold(case):
    arguments = {"threshold": case["threshold"], "offset": case["offset"]}
    grid = tso.from_dense(case["dense"][None], shape=[1, *case["spatial_shape"]], **arguments)
    _assert_output(grid, case)


@golden_cases("compare")
def test_compare(case):
    a, b = _grid(case, case["features"]), _grid(case, case["features_b"], "coords_b")
    given_a, given_b = (np.lexsort(case[name].T[::-1]) for name in ("coords", "coords_b"))
    in_b, in_a = tso.match(a, b).numpy(), tso.match(b, a).numpy()
    common = np.column_stack([given_a[in_b >= 0], given_b[in_b[in_b >= 0]]])
    assert sorted(common.tolist()) == sorted(case["common"].tolist())
    assert_equal(np.sort(given_a[in_b < 0]), case["only_a"])
    assert_equal(np.sort(given_b[in_a < 0]), case["only_b"])
    difference = tso.add([a, {**b, "features": -b["features"]}])["features"]
    assert_close(tf.reduce_mean(tf.reduce_sum(difference**2, 1)), case["loss"])


@golden_cases("network")
def test_native_state_dict(case):
    layers = tso.layers
    start = x = layers.GridInput(3, 3)
    for spec, filters in zip(case["layers"], (6, 6, 8, 5, 4), strict=True):
        if spec["op"] == "batch_norm_relu":
            x = layers.BatchNormalization(activation="relu", epsilon=spec["eps"])(x)
            continue
        options = {"use_bias": bool(spec["bias"]), "groups": spec.get("groups", 1)}
        if spec["op"] == "submanifold_conv":
            x = layers.SubmanifoldConv(filters, spec["kernel_size"], **options)(x)
        elif spec["op"] == "conv":
            x = layers.SparseConv(filters, 2, 2, **options)(x)
        else:
            x = layers.SparseConvTranspose(filters, 2, 2, **options)(x, target=start)
    model = keras.Model(start, x)
    state = {key[6:]: values for key, values in case.items() if key.startswith("state/")}
    library = {"scn": "sparseconvnet", "me": "minkowskiengine"}.get(case["layout"], "spconv")
    tso.load_state_dict(model, state, library)
    _assert_output(model(_grid(case, case["features"])), case)


@needs_data
def test_every_file_has_a_test():
    tested = [
        param.id
        for module in (globals(), vars(test_bbox_overlaps))
        for test in module.values()
        for mark in getattr(test, "pytestmark", ())
        if mark.name == "parametrize" and mark.args[0] == "case"
        for param in mark.args[1]
    ]
    assert set(tested) == {path.stem for path in data_path("golden").glob("*.npz")}
