"""The docs are true: their code runs, their links resolve and their tables are current."""

import contextlib
import doctest
import importlib
import inspect
import re
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import records
from benchmarks.tables import median
from docs.tools.tables import filled_pages
from tests.helpers import BAD_INPUT, ROOT, slow_cases

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("tf_sparse_ops/**/*.py"))
]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
THREE_INPUTS = "expects 1 input(s), but it received 3 input tensors"
NOT_A_TENSOR = "Attempt to convert a value ({"


def page_id(page):
    return str(page.relative_to(ROOT))


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_docstring_examples():
    names = {"tso": tso, "tf": tf, "np": np, "keras": keras, "tempfile": tempfile}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.attempted for result in results) > 30
    assert sum(result.failed for result in results) == 0


def test_every_public_name_is_in_the_reference_with_an_example():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference*.md"))
    public = [getattr(tso, name) for name in tso.__all__]
    for module in (tso, *filter(inspect.ismodule, public)):
        assert f"\n::: {module.__name__}\n" in pages
        for name in module.__all__:
            value = getattr(module, name)
            assert inspect.ismodule(value) or ">>>" in value.__doc__, name


def test_every_page_is_in_the_site():
    listed = re.findall(r"[\w/-]+\.md$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(map(page_id, PAGES))


def test_the_tables_are_current():
    stale = [page.name for page, text in filled_pages().items() if page.read_text() != text]
    assert not stale, "Run `make tables`."


@pytest.mark.parametrize(
    ("table", "step", "column"),
    [
        ("U-Net", "inference", "speed-up"),
        ("U-Net", "training", "speed-up"),
        ("int8 U-Net", None, "speed-up over float32"),
        ("nearest neighbors", None, "speed-up"),
    ],
)
def test_the_readme_gives_the_range_over_all_scans(table, step, column):
    medians = [median(row[column]) for row in records.read()[table] if row.get("step") == step]
    assert f"{min(medians):.1f} to {max(medians):.1f} times" in prose(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        # `make docs` checks the anchors of the reference, which only the site has.
        assert not anchor or anchor.startswith("tf_sparse_ops.") or anchor in anchors(target), link


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *slow_cases("docs/guide.md", "docs/keras.md", "docs/porting.md", "docs/survey.md"),
        *slow_cases("docs/deployment.md", "docs/detection.md", "docs/neighbors.md"),
    ],
)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(python_blocks(ROOT / page)), names)
    assert names["model"].built


@contextlib.contextmanager
def raises_as_the_guide_says(message):
    assert f"| `{message}`" in (ROOT / "docs/guide.md").read_text()
    with pytest.raises((KeyError, *BAD_INPUT)) as raised:
        yield
    assert message in f"{raised.typename}: {raised.value}"


@pytest.mark.parametrize(
    ("make_layer", "message"),
    [
        (keras.layers.BatchNormalization, "KeyError: -1"),
        (
            lambda: keras.layers.SpectralNormalization(tso.layers.SubmanifoldConv(4, 3)),
            "KeyError: -1",
        ),
        (keras.layers.LayerNormalization, "KeyError: 2"),
        (lambda: keras.layers.Dense(4), THREE_INPUTS),
        (lambda: keras.layers.Conv3D(4, 3), THREE_INPUTS),
        (keras.layers.MaxPooling3D, THREE_INPUTS),
        (keras.layers.ReLU, NOT_A_TENSOR),
        (lambda: keras.layers.Activation("gelu"), NOT_A_TENSOR),
        (lambda: keras.layers.Dropout(0.5), NOT_A_TENSOR),
    ],
)
def test_the_message_of_a_stock_layer_on_a_grid(make_layer, message, rng):
    grid, _ = tso.voxelize(rng.random((20, 3)), None, 0.25)
    layer = make_layer()
    with raises_as_the_guide_says(message):
        layer(grid, training=True)


def test_the_messages_of_stock_merges_of_grids():
    grid = tso.layers.GridInput(4, 3)
    with raises_as_the_guide_says("A merge layer should be called on a list of inputs"):
        keras.layers.Add()([grid, grid])
    with raises_as_the_guide_says("unsupported operand type(s) for +: 'dict' and 'dict'"):
        grid + grid
    with raises_as_the_guide_says("layer should be called on a list of at least 1 input"):
        keras.layers.Concatenate()([grid, grid])


def loss_of_fit(data):
    """Of one epoch, for a model of per-point scores that starts with the same weights each time."""
    points = keras.Input((None, 3), dtype="float64")
    grid, site = tso.layers.Voxelize(0.25)(points)
    grid = tso.layers.SubmanifoldConv(2, 1, kernel_initializer="ones")(grid)
    model = keras.Model(points, tso.layers.ToPoints()(grid, site))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model.fit(data, shuffle=False, verbose=0).history["loss"][0]


def test_the_message_of_ragged_labels(rng):
    points = tf.RaggedTensor.from_row_lengths(rng.random((3, 3)), [1, 2])
    labels = tf.ragged.constant([[0], [1, 0]])
    with raises_as_the_guide_says("Failed to convert elements of tf.RaggedTensor"):
        loss_of_fit(tf.data.Dataset.from_tensors((points, labels)))


def test_the_message_of_a_py_dataset_whose_first_batches_agree_in_size(rng):
    class Scans(keras.utils.PyDataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            count = (5, 5, 8)[index]
            return rng.random((2, count, 3)), np.zeros((2, count), np.int32)

    with raises_as_the_guide_says("yielded an element of shape"):
        loss_of_fit(Scans())
