"""The fake GPU can fail: each op here has one of the mistakes that it is meant to find."""

import pytest
import tensorflow as tf

from tests.gpu.registry import check_registry
from tests.helpers import run_forked

# A fault ends its process. The ops are in fake_gpu/library/ops/mistakes.cc.
PICK = """
import sys
import tensorflow as tf
from tf_sparse_ops._ops.plumbing.library import raw_ops

pick = getattr(raw_ops.source(), sys.argv[1])
print(pick(tf.constant([5.0, 6.0, 7.0]), tf.constant(2, tf.int64)).numpy())
"""


def test_tensorflow_sees_two_gpus():
    assert len(tf.config.list_logical_devices("GPU")) == 2
    assert tf.ones([2]).device.endswith("GPU:0")


def test_the_fake_gpus_kernels_cover_every_op():
    check_registry(lambda kernel: kernel.device_type == "GPU")


@pytest.mark.parametrize("op", ["pick_right_on_host", "pick_right_in_kernel"])
def test_a_sound_op_passes(op):
    assert run_forked("-c", PICK, op) == "7.0\n"


@pytest.mark.parametrize(
    ("op", "fault"),
    [
        ("pick_missing_host_memory", "the host touched memory of GPU 0"),
        ("pick_host_read", "the host touched memory of GPU 0"),
        ("pick_extra_host_memory", "a kernel of .*ExtraHostMemory.* touched memory of the host"),
    ],
)
def test_a_touch_of_the_wrong_memory_is_a_fault(op, fault):
    with pytest.raises(AssertionError, match=f"Fake GPU fault: {fault}"):
        run_forked("-c", PICK, op)


def test_a_skipped_wait_gives_a_wrong_result():
    assert run_forked("-c", PICK, "pick_skipped_wait") == "0.0\n"
