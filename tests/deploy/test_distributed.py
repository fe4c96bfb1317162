import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from examples.distributed import make_model
from tests.helpers import assert_close, run_forked

pytestmark = pytest.mark.xdist_group("single")


def train(folder, mode, **environment):
    path = folder / f"{mode}.npz"
    printed = run_forked(
        "examples/distributed.py", mode, "--out", path, CUDA_VISIBLE_DEVICES="", **environment
    )
    assert f"Replicas: {1 if mode == 'single' else 2}." in printed
    return list(np.load(path).values())


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    weights = train(tmp_path_factory.mktemp("single"), "single")
    for trained, initial in zip(weights, make_model().get_weights(), strict=True):
        assert np.abs(trained - initial).max() > 1e-4
    return weights


def assert_same(weights, single):
    for actual, expected in zip(weights, single, strict=True):
        assert_close(actual, expected)


@pytest.mark.slow
def test_fit_on_two_devices(single, tmp_path):
    assert_same(train(tmp_path, "mirrored"), single)


@pytest.mark.slow
def test_a_loop_in_two_processes(single, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    folders = [tmp_path_factory.mktemp("worker") for _ in servers]

    def work(index):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        return train(
            folders[index], "workers", TF_CONFIG=json.dumps(config), no_grpc_proxy="127.0.0.1"
        )

    with ThreadPoolExecutor(2) as pool:
        for weights in pool.map(work, range(2)):
            assert_same(weights, single)
