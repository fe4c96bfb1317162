import re

import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import ONE_THREAD, data_path, needs_data, run_forked


def segment(out, *arguments):
    printed = run_forked("examples/segment.py", "--out", out, *arguments, **ONE_THREAD)
    assert (out / "saved_model" / "saved_model.pb").exists()
    return {name: float(error) for name, error in re.findall(r"(\S+): error (\S+)%", printed)}


@pytest.mark.slow
def test_it_learns_its_own_scenes(tmp_path):
    errors = segment(tmp_path, "--steps", 60)
    assert len(errors) == 2
    assert max(errors.values()) < 10


@pytest.mark.slow
def test_small_clouds_with_gaps_and_unlabelled_points(tmp_path, rng):
    for count in (40, 300):
        rows = np.column_stack([rng.uniform(0, 20, (count, 3)), np.ones(count)])
        rows[0, 0], rows[1, 3], rows[2, 3] = np.nan, -1, np.nan
        np.save(tmp_path / f"{count}.npy", rows)
    errors = segment(tmp_path, "--train", tmp_path, "--test", tmp_path / "40.npy", "--steps", 60)
    assert errors == {"40.npy": 0}


def test_a_file_without_labels_is_named(tmp_path):
    np.save(tmp_path / "bare.npy", np.zeros((5, 3)))
    with pytest.raises(AssertionError, match=r"bare.npy must have rows of x, y, z, label"):
        segment(tmp_path, "--train", tmp_path, "--test", tmp_path)


@pytest.mark.slow
@needs_data
def test_it_matches_sparseconvnet_on_real_terrain(tmp_path):
    errors = segment(
        tmp_path, "--train", data_path("terrain/train"), "--test", data_path("terrain/test")
    )
    assert list(errors) == ["samp23.npy", "samp54.npy"]
    assert np.mean(list(errors.values())) <= 7


def test_the_demos_scenes_are_classified_survey_files(tmp_path):
    run_forked("examples/scenes.py", tmp_path)
    assert [len(list(tmp_path.glob(f"{part}/*.laz"))) for part in ("train", "test")] == [8, 2]
    assert set(tso.io.read(tmp_path / "test/scene8.laz")["classification"]) == {2, 5, 6}
