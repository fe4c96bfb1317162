"""Observes and steers the fake GPUs, from a process that has them."""

import contextlib
import ctypes
from typing import NamedTuple

import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.fake_gpu import PLUGIN


class Event(NamedTuple):
    """One thing that was asked of a GPU.

    Ours are "op", "launch", "fill", "sort", "short_sort", "scan", "upload", "download" and "wait".
    TensorFlow's are "stock_op", "stock_upload", "stock_download", "stock_copy" and "stock_wait".
    """

    kind: str
    size: int  # In bytes. For a sort, those of the part of a key that it looks at.
    op: str


class Journal(list):
    def of(self, *kinds):
        return [event for event in self if event.kind in kinds]

    @property
    def waits(self):
        """TensorFlow's download also waits for all the work that was queued before it."""
        return self.of("wait", "stock_download")

    @property
    def stream_operations(self):
        """All that our ops put on the stream. CUB does not run here, so its share is worked out.

        Its scan is two kernels. Its sort is two fills and two kernels, and one more of each for
        every byte of the keys. A sort that fits one block is one kernel.
        """
        own = len(self.of("launch", "fill", "short_sort", "upload", "download"))
        return own + 2 * len(self.of("scan")) + sum(4 + 2 * sort.size for sort in self.of("sort"))


@contextlib.contextmanager
def recording():
    """Yields a journal, which is filled when the block ends."""
    plugin = ctypes.CDLL(str(PLUGIN))
    plugin.FakeGpuStopRecording.restype = ctypes.c_char_p
    journal = Journal()
    plugin.FakeGpuStartRecording()
    try:
        yield journal
    finally:
        lines = plugin.FakeGpuStopRecording().decode().splitlines()
    for line in lines:
        kind, size, op = line.split("\t")
        journal.append(Event(kind, int(size), op))


class _Card(ctypes.Structure):
    """As in gpu/kernel_emulator/runtime.h."""

    _fields_ = (("architecture", ctypes.c_int), ("load_error", ctypes.c_int))


@contextlib.contextmanager
def card(architecture=80, load_error=0):
    """Makes the GPUs another model. With a `load_error`, a CUDA error's number, no kernel loads."""
    find_card = ctypes.CDLL(tso.library_path()).TfSparseOpsEmulatedCard
    find_card.restype = ctypes.POINTER(_Card)
    current = find_card()
    before = _Card.from_buffer_copy(current.contents)
    current[0] = _Card(architecture, load_error)
    try:
        yield
    finally:
        current[0] = before


@contextlib.contextmanager
def broken_op(*names):
    """Plants a fault: the GPU kernels of the ops whose names start with any of these do nothing."""
    library = ctypes.CDLL(tso.library_path())
    for name in names:
        library.FakeGpuBreakOp(f"SparseOps>{name}".encode())
    try:
        yield
    finally:
        library.FakeGpuMendOps()


def on_gpu(values):
    """Copies of nested tensors, placed as an op on the GPU would return them."""
    with tf.device("/GPU:0"):
        return tf.nest.map_structure(tf.identity, values)
