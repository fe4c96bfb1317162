"""Records what this version writes, for test_compatibility.py to hold later versions to.

After raising the version, run `python -m tests.deploy.record_release` and commit the new folder.
Never change a folder that is already there. An op or layer that is added later needs no recording
until the next release. A folder holds:

- model.keras, with every model of tests/layers/every_layer.py;
- saved_model, whose `serve` runs every example in the ops' records, with its gradients;
- model.npz and saved_model.npz: the inputs of each, in order, and then its results;
- model.onnx, the same as model.keras, and ops.onnx with ops.npz: the examples without gradients;
- ops.pbtxt, the ops' signatures.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from packaging.version import Version
from tensorflow.core.protobuf import saved_model_pb2

import tf_sparse_ops as tso
from tests.gpu.registry import PREFIX, op_signatures, registered_ops
from tests.layers.every_layer import RECORDED, layers_missing_from, make_batch, make_model
from tests.onnx.runtimes import file_of
from tf_sparse_ops._ops.records.index import all_records, examples_in_one_dtype
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

RELEASES = Path(__file__).with_name("releases")


def recorded_releases(root=RELEASES):
    """The folders, oldest version first."""
    return sorted(root.iterdir(), key=lambda folder: Version(folder.name))


def record(folder):
    """Makes the folder only if the recording is complete."""
    if folder.exists():
        raise FileExistsError(f"{folder} is already recorded. Raise the version first.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "release")
        draft.mkdir()
        _record_layers(draft)
        _record_ops(draft)
        _record_onnx_ops(draft)
        require_complete(draft)
        shutil.copytree(draft, folder)


def require_complete(folder):
    """The files must use every layer and op that exists today."""
    with zipfile.ZipFile(folder / "model.keras") as archive:
        layers = layers_missing_from(json.loads(archive.read("config.json")))
    saved = (folder / "saved_model" / "saved_model.pb").read_bytes()
    [graph] = saved_model_pb2.SavedModel.FromString(saved).meta_graphs
    used = {op.name.removeprefix(PREFIX) for op in graph.meta_info_def.stripped_op_list.op}
    ops = sorted(registered_ops() - used)
    if layers or ops:
        raise ValueError(
            f"The recording lacks the layers {layers} and the ops {ops}. Add layers to "
            "tests/layers/bodies, and examples to the ops' records."
        )


def _record_layers(folder):
    keras.utils.set_random_seed(0)
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    outputs = []
    for name in RECORDED:
        part = make_model(name)
        outputs.append(part([keras.ops.cast(points, part.inputs[0].dtype), features]))
    model = keras.Model([points, features], outputs)

    # Weights that differ from their initial values show whether loading restores them.
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.dtype != "int8" and not weight.name.endswith("_scale"):  # Those are not initial.
            weight.assign_add(rng.uniform(0.01, 0.1, weight.shape))
    keras.saving.save_model(model, folder / "model.keras")
    tso.export_onnx(model, folder / "model.onnx")
    inputs, _ = make_batch("unet", 2, 30)
    _save_arrays(folder / "model.npz", inputs, dict(zip(RECORDED, model(inputs), strict=True)))


def _record_ops(folder):
    examples = examples_in_one_dtype(tf.float32)
    inputs = {dtype.name: make_inputs(dtype) for dtype in examples.values()}

    def named_results(*flat_inputs):
        given = tf.nest.pack_sequence_as(inputs, flat_inputs)
        return {
            f"{example.__name__} {index}": result
            for example, dtype in examples.items()
            for index, result in enumerate(run_example(example, given[dtype.name]))
        }

    module = tf.Module()
    module.serve = tf.function(
        lambda *flat_inputs: list(named_results(*flat_inputs).values()),
        input_signature=tf.nest.flatten({name: x.signature() for name, x in inputs.items()}),
        autograph=False,
    )
    tf.saved_model.save(module, folder / "saved_model")
    flat_inputs = tf.nest.flatten(inputs)
    _save_arrays(folder / "saved_model.npz", flat_inputs, named_results(*flat_inputs))
    (folder / "ops.pbtxt").write_text(str(op_signatures()))


def _record_onnx_ops(folder):
    examples = examples_in_one_dtype(
        tf.float32, [r for r in all_records() if not r.only_for_training]
    )
    inputs = {dtype.name: make_inputs(dtype) for dtype in examples.values()}

    def results(*flat_inputs):
        given = tf.nest.pack_sequence_as(inputs, flat_inputs)
        return tf.nest.flatten(
            [example(given[dtype.name]) for example, dtype in examples.items()], True
        )

    specs = tf.nest.flatten({name: x.signature() for name, x in inputs.items()})
    (folder / "ops.onnx").write_bytes(file_of(results, specs))
    flat_inputs = tf.nest.flatten(inputs)
    named = {f"result {index}": result for index, result in enumerate(results(*flat_inputs))}
    _save_arrays(folder / "ops.npz", flat_inputs, named)


def _save_arrays(path, inputs, named_results):
    named_inputs = {f"input {index}": value for index, value in enumerate(inputs)}
    np.savez_compressed(path, **named_inputs, **named_results)


if __name__ == "__main__":
    record(RELEASES / tso.__version__)
