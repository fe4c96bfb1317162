import pytest

from tests.helpers import data_path, needs_data, run_forked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scan", "thread_counts", "runs"),
    [
        (None, (1, 3, 16), 1),
        pytest.param("lidar_kitti_000000", (1, 2), 20, marks=needs_data),
    ],
)
def test_bits_do_not_depend_on_the_run_or_the_threads(scan, thread_counts, runs):
    path = [data_path(f"scans/{scan}.npy")] if scan else []
    digests = []
    for threads in thread_counts:
        digests += run_forked("-m", "tests.package.fingerprint", threads, runs, *path).split()
    assert len(digests) == len(thread_counts) * (runs + 8)
    assert len(set(digests)) == 1
