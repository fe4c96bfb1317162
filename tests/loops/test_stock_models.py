"""A model with none of our layers or ops behaves as if the package were not imported."""

import ast
import inspect
import tomllib

import keras
import numpy as np
import pytest

from tests.helpers import ROOT, only_on_the_cpu, run_forked
from tf_sparse_ops._loops import feeding

pytestmark = only_on_the_cpu

PROGRAM = """
import sys
import keras, numpy as np
if sys.argv[1] == "with":
    import tf_sparse_ops

class Subclassed(keras.Model):
    def build(self, shape):
        self.dense, self.softmax = keras.layers.Dense(3), keras.layers.Softmax()
    def call(self, x):
        print("traced for", x.dtype)
        return self.softmax(self.dense(x))

keras.utils.set_random_seed(0)
symbol = keras.Input((4,), dtype="float64")
both = keras.layers.Concatenate()([symbol, keras.layers.Dense(2)(symbol)])
x, y = np.random.rand(7, 4), np.eye(3)[np.arange(7) % 3]
for model in (keras.Model(symbol, keras.layers.Dense(3, "softmax")(both)), Subclassed()):
    model.compile("sgd", "categorical_crossentropy", metrics=[keras.metrics.AUC()])
    print(model.fit(x, y, 2, verbose=0, validation_split=0.3).history)
    print(model.predict(x, verbose=0).tobytes().hex())
symbol = keras.Input((1,), dtype="float64")
print(keras.Model(symbol, symbol + 0).predict(np.array([[5_400_000.1]]), verbose=0))
"""

# Each of these ties the package to Keras's or TensorFlow's version. docs/architecture.md says why.
PRIVATE_NAMES = {
    "_default_save_signature",
    "_direction",
    "_jit_compile",
    "_keras_mask",
    "_layers",
    "_self_unconditional_dependency_names",
    "_tracker",
    "_untrack_variable",
    "_XlaMustCompile",
}


@pytest.mark.slow
def test_the_same_results_and_traces_with_and_without_the_package():
    printed = run_forked("-c", PROGRAM, "with")
    assert printed == run_forked("-c", PROGRAM, "without")
    assert "[[5400000.]]" in printed


def test_only_public_methods_are_wrapped_and_they_keep_their_signatures():
    wrapped = {
        name: method
        for name, method in vars(keras.Model).items()
        if "tf_sparse_ops" in getattr(getattr(method, "__code__", None), "co_filename", "")
    }
    assert "fit" in wrapped
    assert not [name for name in wrapped if name.startswith("_")]
    assert "validation_split" in inspect.signature(keras.Model.fit).parameters


def test_an_argument_that_keras_adds_is_passed_on():
    def newer_fit(model, x=None, y=None, *, novelty=None):
        return x, y, novelty

    model, x = keras.Sequential([keras.layers.Dense(1)]), np.ones((2, 1))
    assert feeding.fit(newer_fit, model, x, x, novelty=7) == (x, x, 7)


def foreign_private_names():
    """Those that Keras's objects have, or that the package reads and never defines."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    objects = model, model.layers[0], keras.metrics.AUC(), keras.losses.Huber()
    of_keras = {"_keras_mask", *(name for each in objects for name in dir(each))}
    read, defined, spelled = set(), {"_asdict", "_fields", "_make", "_replace"}, set()
    for path in ROOT.glob("tf_sparse_ops/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.FunctionDef(name=name) | ast.Attribute(attr=name, ctx=ast.Store()):
                    defined.add(name)
                case ast.Attribute(attr=name):
                    read.add(name)
                case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(name), *_]):
                    read.add(name)
                case ast.Constant(str(name)) if name in of_keras or name.startswith("_Xla"):
                    spelled.add(name)
                case ast.ImportFrom(module=module):
                    assert not module.startswith(("keras.src", "tensorflow.python")), path
    foreign = (read - defined) | ((read | defined) & of_keras) | spelled
    return {name for name in foreign if name.startswith("_") and not name.endswith("__")}


def test_the_list_of_private_names_is_true_and_bounds_the_version_of_keras():
    assert foreign_private_names() == PRIVATE_NAMES
    assert all(f"`{name}`" in (ROOT / "docs/architecture.md").read_text() for name in PRIVATE_NAMES)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["dynamic-metadata"]
    assert any(item.startswith("keras") and "<" in item for item in settings[-1]["others"])
