"""Two replicas give what one device gives."""

import pytest

from tests.helpers import only_on_the_cpu, run_forked

pytestmark = only_on_the_cpu


@pytest.mark.slow
def test_two_devices_give_what_one_gives():
    assert "agree" in run_forked("-m", "tests.loops.on_two_devices", CUDA_VISIBLE_DEVICES="")
