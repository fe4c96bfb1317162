"""The pool of freed buffers keeps within the process's limits, and within one that is given."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import ROOT, run_forked

MEGABYTE = 2**20


def free_a_buffer(megabytes):
    half = tf.ones([megabytes * MEGABYTE // 8, 1])
    assert np.all(tso.concat([half, half], 1)[-1] == 1)


def test_buffers_are_kept_within_the_limit_until_cleared():
    before = tso.limit_buffer_pool(40 * MEGABYTE)
    try:
        tso.clear_buffer_pool()
        for _ in range(3):
            free_a_buffer(32)
        free_a_buffer(64)
        assert tso.clear_buffer_pool() == 32 * MEGABYTE
        free_a_buffer(32)
        assert tso.limit_buffer_pool(0) == 40 * MEGABYTE
        free_a_buffer(8)
        assert tso.clear_buffer_pool() == 0
    finally:
        tso.limit_buffer_pool(before)
    with pytest.raises(ValueError, match="max_bytes"):
        tso.limit_buffer_pool(-1)


# The limits are set after the pool has filled.
UNDER_LIMITS = """
import resource
import numpy as np
import tensorflow as tf
import tf_sparse_ops as tso
from tests.helpers import process_bytes

MEGABYTE = 2**20
half = tf.ones([5 * MEGABYTE, 1])
def free_ten_buffers():
    return len([tso.concat([half, half], 1) for _ in range(10)])  # Of 40 MB each.

for kind, field in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
    free_ten_buffers()
    print(tso.clear_buffer_pool() // MEGABYTE)
    before = resource.getrlimit(kind)
    limit = process_bytes(field) + 600 * MEGABYTE
    free_ten_buffers()
    resource.setrlimit(kind, (limit, before[1]))
    free_ten_buffers()
    np.empty(400 * MEGABYTE, np.uint8)
    print(tso.clear_buffer_pool() // MEGABYTE)
    resource.setrlimit(kind, before)
"""


def test_the_default_is_a_quarter_of_what_the_process_has_to_spare():
    printed = run_forked("-c", UNDER_LIMITS, CUDA_VISIBLE_DEVICES="")
    assert printed.split() == ["400", "120"] * 2


PRINT_CGROUP_LIMIT = """
#include <cstdio>
#include "cc/cpu/memory_limits.cc"
int main(int, char** arguments) { std::printf("%zu", tfso::cpu::CgroupMemoryLimit(arguments[1])); }
"""
VERSION_1 = "40 36 0:36 {} /cg/memory rw shared:9 - cgroup cgroup rw,memory\n"
VERSION_2 = "46 36 0:42 {} /cg rw - cgroup2 cgroup2 rw\n"
OTHER = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n"


@pytest.fixture(scope="module")
def cgroup_reader(tmp_path_factory):
    program = tmp_path_factory.mktemp("cgroups") / "reader"
    command = ["c++", "-std=c++17", f"-I{ROOT}", "-xc++", "-", "-o", program]
    subprocess.run(command, input=PRINT_CGROUP_LIMIT, text=True, check=True)
    return program


@pytest.mark.xdist_group("cgroups")
@pytest.mark.parametrize(
    ("mounts", "groups", "files", "expected"),
    [
        (VERSION_2.format("/"), "0::/a/b", {"a/b/memory.max": 7, "a/memory.max": 9}, 7),
        (VERSION_2.format("/"), "0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 9}, 9),
        (VERSION_2.format("/"), "0::/", {"memory.max": 9, "memory.high": 8}, 8),
        (VERSION_2.format("/"), "0::/a", {"a/memory.max": "max", "b/memory.max": 1}, 2**64 - 1),
        (
            OTHER + VERSION_1.format("/") + VERSION_2.format("/"),
            "5:cpu:/b\n4:memory:/a/b\n0::/",
            {"memory/a/memory.limit_in_bytes": 6, "memory/b/memory.limit_in_bytes": 1},
            6,
        ),
        (
            VERSION_1.format("/docker/x"),
            "4:memory:/docker/x/a",
            {"memory/memory.limit_in_bytes": 6, "memory/a/memory.limit_in_bytes": 5},
            5,
        ),
        (
            VERSION_1.format("/docker/x"),
            "4:memory:/docker/x",
            {"memory/memory.stat": "rss 1\nhierarchical_memory_limit 4"},
            4,
        ),
        ("", "", {}, 2**64 - 1),
    ],
    ids=["own", "parent", "high", "none", "version 1", "container", "hidden parent", "no cgroups"],
)
def test_the_least_limit_of_the_cgroups(cgroup_reader, tmp_path, mounts, groups, files, expected):
    contents = {f"cg/{name}": text for name, text in files.items()}
    contents |= {"proc/self/mountinfo": mounts, "proc/self/cgroup": groups}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert int(subprocess.check_output([cgroup_reader, tmp_path])) == expected
