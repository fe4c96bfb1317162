"""Traces a model's inference, and names its inputs and outputs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_sparse_ops._deploy.time_distributed import steps_as_a_batch
from tf_sparse_ops._ops.grids.grid import GRID_KEYS
from tf_sparse_ops.layers.base import grid_shapes, grid_spec
from tf_sparse_ops.models.network import Network


class TracedExport(NamedTuple):
    model: keras.Model
    function: Any  # A concrete function from the flat inputs to the flat outputs.
    input_names: list[str]
    output_names: list[str]


def trace_for_export(
    model: keras.Model, signature: Any, *, may_assume: bool = False
) -> TracedExport:
    """With `may_assume`, a model that declares no inputs is taken to have float32 ones."""
    if not model.built:
        raise ValueError("The model has no weights yet. Build it, and train or load it, first.")
    given = _declared_inputs(model, may_assume) if signature is None else _only_argument(signature)
    argument = keras.tree.map_structure(_as_spec, given)
    inputs = list(_leaves(argument))
    output_keys: list[str] = []

    def inference(*tensors: tf.Tensor) -> list[tf.Tensor]:
        by_spec = {id(spec): tensor for (_, spec), tensor in zip(inputs, tensors, strict=True)}
        with steps_as_a_batch():
            results = model(
                tf.nest.map_structure(lambda s: by_spec[id(s)], argument), training=False
            )
        outputs = [(key, value) for key, value in _leaves(results) if value is not None]
        output_keys[:] = [key for key, _ in outputs]
        return [_as_output(value) for _, value in outputs]

    unnamed = [tf.TensorSpec(spec.shape, spec.dtype) for _, spec in inputs]
    function = tf.function(inference).get_concrete_function(*unnamed)
    taken: set[str] = set()
    input_names = [_name("input", key, spec.name, taken) for key, spec in inputs]
    layer_names = _names_of_output_layers(model, len(output_keys))
    output_names = [
        _name("output", key, name, taken)
        for key, name in zip(output_keys, layer_names, strict=True)
    ]
    return TracedExport(model, function, input_names, output_names)


def _declared_inputs(model: keras.Model, may_assume: bool) -> Any:
    if isinstance(model, Network):
        return model.export_signature()
    if isinstance(model, keras.Function):
        return model.input
    if isinstance(model, keras.Sequential) and len(getattr(model, "inputs", None) or ()) == 1:
        return model.inputs[0]
    shapes = (model.get_build_config() or {}).get("input_shape")
    if isinstance(shapes, Mapping) and set(shapes) == set(GRID_KEYS):
        sizes = grid_shapes(shapes["features"][-1], shapes["coords"][-1])
        grid = grid_spec(sizes, model.variable_dtype)
        return {key: tf.TensorSpec(part.shape, part.dtype) for key, part in grid.items()}
    if may_assume:
        return keras.tree.map_shape_structure(tf.TensorSpec, keras.tree.lists_to_tuples(shapes))
    raise ValueError(
        f"{model.name} does not declare the types of its inputs, or which sizes are open. Pass "
        "`input_signature`, as in [[tf.TensorSpec([None, None, 3], tf.float64, 'points'), "
        "tf.TensorSpec([None, None, 4], tf.float32, 'features')]]."
    )


def _only_argument(signature: Any) -> Any:
    """A list of several specs can only mean the tensors of one argument."""
    is_wrapped = isinstance(signature, list | tuple) and len(signature) == 1
    return signature[0] if is_wrapped else signature


def _as_spec(given: Any) -> tf.TensorSpec:
    """Always a new object, so that each stands for one input."""
    is_special = isinstance(given, tf.RaggedTensorSpec | tf.SparseTensorSpec) or (
        isinstance(given, keras.KerasTensor) and (given.ragged or given.sparse)
    )
    if is_special:
        raise ValueError(
            "ONNX has no ragged or sparse inputs. Pass an `input_signature` of `tf.TensorSpec`s, "
            "and pad the points with NaN."
        )
    if not isinstance(given, tf.TensorSpec | keras.KerasTensor | keras.InputSpec):
        raise TypeError(f"`input_signature` must hold `tf.TensorSpec`s, but has {given!r}.")
    return tf.TensorSpec(given.shape, given.dtype, given.name)


def _as_output(value: Any) -> tf.Tensor:
    if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        raise ValueError(
            "ONNX has no ragged or sparse outputs. Return their parts, or a dense tensor."
        )
    return tf.convert_to_tensor(value)


def _leaves(structure: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its path, such as "1_features". A dict keeps its own order."""
    if isinstance(structure, Mapping):
        parts = structure.items()
    elif isinstance(structure, list | tuple):
        parts = dict(
            zip(getattr(structure, "_fields", range(len(structure))), structure, strict=True)
        ).items()
    else:
        yield key, structure
        return
    for name, part in parts:
        yield from _leaves(part, f"{key}_{name}" if key else str(name))


def _is_word(key: str) -> bool:
    """Whether the path has a key of a dict in it, and not only places in lists."""
    return bool(key.strip("0123456789_"))


def _names_of_output_layers(model: keras.Model, count: int) -> list[str | None]:
    """Keras names a Functional model's outputs after the layers that give them."""
    has_dict = isinstance(model, keras.Function) and any(
        _is_word(key) for key, _ in _leaves(model.output)
    )
    names = [] if has_dict else list(getattr(model, "output_names", None) or [])
    return names if len(names) == count else [None] * count


def _name(kind: str, key: str, own_name: str | None, taken: set[str]) -> str:
    """`kind` is "input" or "output". It goes before a name that is taken, or that is a number."""
    name = key if _is_word(key) else own_name or key or kind
    while name in taken or name[0].isdigit():
        name = f"{kind}_{name}"
    taken.add(name)
    return name
