import functools

import pytest

import tf_sparse_ops as tso
from tests.survey.commands import CORNER, random_segmenter, rows_of, yard
from tf_sparse_ops._survey import classify, models, train


@pytest.fixture(scope="session")
def network():
    return random_segmenter(relative=[["intensity"]], in_metres=True)


@pytest.fixture(scope="session")
def model_file(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "random.keras"
    network.save(path)
    return path


@pytest.fixture(scope="session")
def _loaded_models():
    return {}


@pytest.fixture
def model(model_file, _loaded_models, monkeypatch):
    """The file of `network`. Loading and tracing a model takes seconds, so it is done once."""

    @functools.cache
    def load_once(path):
        content = path.read_bytes()
        if content not in _loaded_models:
            _loaded_models[content] = models.LoadedModel(path)
        _loaded_models[content].path = path
        return _loaded_models[content]

    for module in (models, classify, train):
        monkeypatch.setattr(module, "load_model", load_once)
    return model_file


@pytest.fixture(scope="session")
def strip(tmp_path_factory):
    """A folder of files that adjoin, in every format."""
    folder, cloud = tmp_path_factory.mktemp("strip"), yard(9, 12_000, 200)
    cloud["points"][:, 1] = CORNER[1] + (cloud["points"][:, 1] - CORNER[1]) / 10
    for number, name in enumerate(["a.laz", "b.las", "c.ply", "d.PCD", "e.npy"]):
        is_in = (cloud["points"][:, 0] - CORNER[0]) // 40.01 == number
        tso.io.write(folder / name, rows_of(cloud, is_in))
    tso.io.write(folder / "empty.laz", rows_of(cloud, slice(0)))
    return folder
