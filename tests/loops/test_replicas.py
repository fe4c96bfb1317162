"""Two replicas give what one device gives."""

import pytest

from tests.helpers import only_on_the_cpu, run_forked

pytestmark = only_on_the_cpu


@pytest.mark.slow
def test_a_detector_and_a_model_that_returns_a_grid():
    assert "agree" in run_forked("-m", "tests.loops.on_two_devices", CUDA_VISIBLE_DEVICES="")
