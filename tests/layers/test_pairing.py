"""Which module of a state dict each layer takes. A module's weights all equal its own number."""

import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tf_sparse_ops.layers.grids.int8_weights import InputRanges

K = keras.layers


def chain(*widths, names=None):
    names = names or [None] * len(widths)
    layers = [K.Dense(width, name=name) for width, name in zip(widths, names, strict=True)]
    return keras.Sequential([keras.Input((2,)), *layers])


def state_of(model, names):
    """In PyTorch's order."""
    state = {}
    for number, (name, layer) in enumerate(zip(names, model.layers, strict=False)):
        state[f"{name}.weight"] = np.full(layer.kernel.shape[::-1], number, np.float32)
        state[f"{name}.bias"] = np.full(layer.units, number, np.float32)
    return state


def numbers_in(layers):
    return [int(layer.kernel.numpy().max()) for layer in layers]


def alphabetical(state):
    return dict(sorted(state.items()))


def as_safetensors_with_two_dtypes(state):
    halves = {key: state[key].astype(np.float16) for key in sorted(state) if "1" in key}
    return {key: state[key] for key in sorted(state) if key not in halves} | halves


def shuffled(state):
    return {key: state[key] for key in np.random.default_rng(0).permutation(list(state))}


@pytest.mark.parametrize("reorder", [alphabetical, as_safetensors_with_two_dtypes, shuffled])
@pytest.mark.parametrize("pattern", ["{}", "module.blocks.{}.fc", "layer{}"])
def test_numbered_modules_load_in_order_of_number(reorder, pattern):
    model = chain(*[2] * 12)
    tso.load_state_dict(model, reorder(state_of(model, map(pattern.format, range(12)))), "spconv")
    assert numbers_in(model.layers) == list(range(12))


def test_shuffled_modules_without_biases():
    model = keras.Sequential([keras.Input((1,)), *(K.Dense(1, use_bias=False) for _ in range(3))])
    tso.load_state_dict(model, {f"{n}.weight": [[n]] for n in (2, 0, 1)}, "spconv")
    assert numbers_in(model.layers) == [0, 1, 2]


def test_sorted_names_pair_by_shape_and_like_shapes_by_number():
    model = chain(3, *[3] * 11, 4)
    state = state_of(model, ["stem", *(f"blocks.{n}" for n in range(11)), "head"])
    tso.load_state_dict(model, alphabetical(state), "spconv")
    assert numbers_in(model.layers) == list(range(13))


@pytest.mark.parametrize("names", [["stem", "mid", "head"], ["down1", "up2", "up1"]])
def test_sorted_names_of_like_modules_are_refused_unless_the_layers_have_them(names):
    model = chain(2, 2, 2)
    state = state_of(model, names)
    with pytest.raises(ValueError, match=r"sorted or shuffled.*Pass a dict"):
        tso.load_state_dict(model, alphabetical(state), "spconv")
    tso.load_state_dict(model, state, "spconv")
    named = chain(2, 2, 2, names=names)
    tso.load_state_dict(named, alphabetical(state), "spconv")
    assert numbers_in(model.layers) == numbers_in(named.layers) == [0, 1, 2]


def test_like_layers_on_two_branches_must_be_named():
    left, right, last = (K.Dense(2) for _ in range(3))
    start = keras.Input((2,))
    model = keras.Model(start, last(left(start) - right(start)))
    state = state_of(chain(2, 2, 2), ["left", "right", "last"])
    with pytest.raises(ValueError, match="could be swapped"):
        tso.load_state_dict(model, state, "spconv")
    residual = keras.Model(start, last(start + right(keras.ops.relu(left(start)))))
    tso.load_state_dict(residual, state, "spconv")
    assert numbers_in([left, right, last]) == [0, 1, 2]


def test_without_strict_a_module_loads_whole_or_is_reported():
    model = chain(2, 2, names=["body", "head"])
    state, head = state_of(model, ["body"]), model.layers[1].kernel.numpy()
    for layers in (model, {layer.name: layer for layer in model.layers}):
        with pytest.warns(UserWarning, match="head.weight"):
            left = tso.load_state_dict(layers, state, "spconv", strict=False)
        assert left == (["head.bias", "head.weight"], [])
    assert not model.layers[0].kernel.numpy().any()
    assert np.all(model.layers[1].kernel.numpy() == head)

    with pytest.raises(ValueError, match=r"need \['body.bias'\]"):
        tso.load_state_dict(model, {"body.weight": np.ones((2, 2))}, "spconv", strict=False)
    with pytest.raises(ValueError, match=r"need \['bdy.bias', 'bdy.weight'\]"):
        tso.load_state_dict({"bdy": model.layers[0]}, state, "spconv", strict=False)
    unbiased = K.Dense(2, use_bias=False)
    unbiased.build((None, 2))
    with pytest.raises(ValueError, match=r"No layer takes \['body.bias'\].*use_bias"):
        tso.load_state_dict(unbiased, state, "spconv", strict=False)


def test_a_whole_checkpoint_is_refused_with_the_entry_to_pass():
    model = chain(2)
    optimizer = {"state": {0: {"exp_avg": np.ones(2)}}, "param_groups": [{"lr": 0.1}]}
    checkpoint = {"epoch": 3, "optimizer": optimizer, "model_state": state_of(model, ["a"])}
    with pytest.raises(ValueError, match=r"weights: state_dict\['model_state'\]\.$"):
        tso.load_state_dict(model, checkpoint, "spconv", strict=False)


def test_a_long_list_of_keys_is_cut_short():
    model = chain(2)
    state = state_of(model, ["a"]) | {f"more.{n}.weight": np.ones(1) for n in range(500)}
    with pytest.raises(ValueError, match="and 494 more") as raised:
        tso.load_state_dict(model, state, "spconv")
    assert len(str(raised.value)) < 400


def test_quantized_layers_are_refused():
    linear, dense = tso.layers.Linear(2), chain(2).layers[0]
    linear(tso.layers.GridInput(2, 3))
    linear.quantize("int8", config=InputRanges(np.zeros(2), np.ones(2)))
    dense.quantize("int8")
    for layer in (linear, dense):
        with pytest.raises(ValueError, match=r"is quantized.*float model"):
            tso.load_state_dict(layer, {"weight": np.eye(2), "bias": np.ones(2)}, "spconv")


@pytest.mark.parametrize("start", ["model.", "_orig_mod.", "module.net.backbone."])
def test_names_pair_behind_a_start_that_all_modules_share(start):
    model = chain(2, 2, 2, names=["b", "a", "c"])
    tso.load_state_dict(model, state_of(model, [start + name for name in "abc"]), "spconv")
    assert numbers_in(model.layers) == [1, 0, 2]


def test_the_order_may_not_contradict_the_names_that_match():
    model = chain(2, 2, 2, names=["b", "a", "renamed"])
    with pytest.raises(ValueError, match=r"b has the name of the module 'b'.*gives it 'a'"):
        tso.load_state_dict(model, state_of(model, "abc"), "spconv")
    tso.load_state_dict(model, state_of(model, "bac"), "spconv")
    assert numbers_in(model.layers) == [0, 1, 2]


def test_places_in_a_list_are_not_names():
    holder = keras.Layer()
    holder.blocks, holder.built = chain(2, 2, 2).layers, True
    state = state_of(chain(2, 2, 2), ["blocks.0", "blocks.2", "blocks.4"])
    tso.load_state_dict(holder, state, "spconv")
    assert numbers_in(holder.blocks) == [0, 1, 2]


@pytest.mark.parametrize(
    "names", [["stem", "aux", "out"], ["teacher.a", "teacher.b", "student.a", "student.b"]]
)
def test_surplus_modules_that_could_be_taken_too_are_refused(names):
    state = state_of(chain(*[2] * len(names)), names)
    with pytest.raises(ValueError, match=r"could take .* as well as .*Pass a dict"):
        tso.load_state_dict(chain(2, 2), state, "spconv", strict=False)


def test_a_surplus_module_that_fits_no_layer_is_passed_over():
    model, state = chain(2, 3), state_of(chain(2), ["stem"])
    state |= {"aux.weight": np.ones((7, 2)), "aux.bias": np.ones(7)}
    state |= {"out.weight": np.full((3, 2), 5), "out.bias": np.ones(3)}
    left = tso.load_state_dict(model, state, "spconv", strict=False)
    assert (numbers_in(model.layers), left.unused) == ([0, 5], ["aux.bias", "aux.weight"])
