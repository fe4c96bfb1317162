import inspect
import re

import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import ROOT, run_forked


def test_imports_point_one_way():
    order = [
        "_graphs",
        "io",
        "_ops",
        "box_forms",
        "layers",
        "augment",
        "metrics",
        "losses",
        "_loops",
        "models",
        "_deploy",
        "_survey",
        "_checks",
        "_command",
    ]
    for path in (ROOT / "tf_sparse_ops").glob("*/**/*.py"):
        layer = path.relative_to(ROOT).parts[1]
        imported = re.findall(r"^from tf_sparse_ops(?:\.| import )(\w+)", path.read_text(), re.M)
        assert all(order.index(name) <= order.index(layer) for name in imported), path


def test_another_tensorflow_is_refused_with_the_cure():
    built = re.escape(tf.__version__)
    message = rf'ImportError: .*{built}.*2\.3\.0.*pip install "tensorflow=='
    with pytest.raises(AssertionError, match=message):
        run_forked("-c", "import tensorflow as tf; tf.__version__ = '2.3.0'; import tf_sparse_ops")


def test_the_public_folders_are_those_without_an_underscore():
    folders = {path.parent.name for path in ROOT.glob("tf_sparse_ops/*/__init__.py")}
    public = {name for name in folders if not name.startswith("_")}
    assert public == {name for name in tso.__all__ if inspect.ismodule(getattr(tso, name))}
