"""Trains the README's model for a few steps with an installed wheel. check.sh runs this."""

import importlib
import os
import re
import sys
from importlib import metadata, resources
from pathlib import Path

import keras
import numpy as np

import tf_sparse_ops as tso

README = Path(__file__).parents[2] / "README.md"

for path in (tso.__file__, tso.library_path(), tso.library_path("onnxruntime")):
    assert Path(path).is_relative_to(sys.prefix), f"{path} did not come from the wheel"
assert metadata.version("tf_sparse_ops") == tso.__version__
assert resources.files(tso).joinpath("py.typed").is_file()

keras.utils.set_random_seed(0)
names = {}
exec("\n".join(re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)), names)
model = names["model"]

rng = np.random.default_rng(0)
inputs = [rng.random((2, 200, tensor.shape[-1])).astype(tensor.dtype) for tensor in model.inputs]
labels = np.zeros((2, 200), np.int32)
assert model(inputs).shape == (2, 200, model.output.shape[-1])

model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
first, *_, last = model.fit(inputs, labels, epochs=3, verbose=0).history["loss"]
assert last < first

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = importlib.import_module("onnxruntime")
options = onnxruntime.SessionOptions()
options.register_custom_ops_library(tso.library_path("onnxruntime"))
tso.export_onnx(model, "model.onnx")
session = onnxruntime.InferenceSession("model.onnx", options)
[scores] = session.run(
    None, {end.name: x for end, x in zip(session.get_inputs(), inputs, strict=True)}
)
np.testing.assert_allclose(scores, model(inputs), atol=1e-5)
print(f"The README's model runs and trains with {tso.library_path()}: {tso.build_info()}")
