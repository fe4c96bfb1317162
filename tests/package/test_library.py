import doctest
import importlib
import pkgutil
import re
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import ROOT, run_python

MODULES = [
    module.name for module in pkgutil.walk_packages([str(ROOT / "tf_sparse_ops")], "tf_sparse_ops.")
]


def test_docstring_examples():
    names = {"tso": tso, "tf": tf, "np": np, "keras": keras, "tempfile": tempfile}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.attempted for result in results) > 30
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("module", [tso, tso.layers, tso.models], ids=lambda m: m.__name__)
def test_every_public_name_has_an_example_and_is_in_the_reference(module):
    reference = (ROOT / "docs/reference.md").read_text()
    for name in set(module.__all__) - {"layers", "models"}:
        assert ">>>" in getattr(module, name).__doc__, name
        assert re.search(rf"[`.]{name}\b", reference), name


def test_imports_point_one_way():
    order = ["ops", "portable", "layers", "models", "porting"]
    for path in (ROOT / "tf_sparse_ops").glob("*/**/*.py"):
        layer = path.relative_to(ROOT).parts[1]
        imported = re.findall(r"^from tf_sparse_ops(?:\.| import )(\w+)", path.read_text(), re.M)
        assert all(order.index(name) <= order.index(layer) for name in imported), path


@pytest.mark.parametrize(
    "page", ["README.md", "docs/guide.md", "docs/porting.md", "docs/deployment.md"]
)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["model"].built


def test_another_tensorflow_is_refused_with_the_cure():
    built = re.escape(tf.__version__)
    message = rf'ImportError: .*{built}.*2\.3\.0.*pip install "tensorflow=='
    with pytest.raises(AssertionError, match=message):
        run_python("-c", "import tensorflow as tf; tf.__version__ = '2.3.0'; import tf_sparse_ops")
