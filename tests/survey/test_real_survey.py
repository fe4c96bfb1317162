"""The defaults of `tso train` on LiDAR HD, and how the model bears the flaws of other surveys."""

import pytest

from benchmarks.contenders import our_survey
from tests.helpers import ONE_THREAD, data_path, needs_data, run_forked

SCORED = ("1", "2", "3", "4", "5", "6")


@pytest.mark.slow
@needs_data
def test_the_defaults_on_a_real_survey(tmp_path):
    arguments = "train", data_path("survey/train"), "--out", tmp_path / "float32.keras"
    run_forked("-m", "tf_sparse_ops", *arguments, **ONE_THREAD)
    our_survey.quantize(tmp_path)
    scores = our_survey.scores_with_flaws(tmp_path)
    home, in_int8 = scores["as it is"], our_survey.scores(tmp_path, "int8", "survey/test")

    def mean_iou(result):
        return sum(result["iou"][code] for code in SCORED) / len(SCORED)

    assert mean_iou(home) >= 0.62
    assert mean_iou(in_int8) >= mean_iou(home) - 0.005
    for flaw in ("intensity times 16", "intensity over 16", "in feet"):
        assert scores[flaw]["accuracy"] >= home["accuracy"] - 0.01
    assert scores["a quarter of the points"]["accuracy"] >= 0.86
    assert scores["a sixteenth of the points"]["accuracy"] >= 0.81
    for flaw in ("20 low points", "80 low points", "80 low points in clumps"):
        assert scores[flaw]["iou"]["2"] >= 0.92
