"""What kernels have asked of the emulated card, as gpu/kernel_emulator/counters.h defines it."""

import ctypes
import dataclasses

import tensorflow as tf

import tf_sparse_ops as tso


class _Counters(ctypes.Structure):
    _fields_ = (
        ("multiply_adds", ctypes.c_int64),
        ("half_mmas", ctypes.c_int64),
        ("wavefronts", ctypes.c_int64),
        ("ideal_wavefronts", ctypes.c_int64),
        ("global_bytes", ctypes.c_int64),
        ("blocks", ctypes.c_int64),
        ("multiply_adds_of_blocks", ctypes.POINTER(ctypes.c_int64)),
    )


@dataclasses.dataclass(frozen=True)
class Counts:
    multiply_adds: int
    mmas: float
    wavefronts: int
    ideal_wavefronts: int
    global_bytes: int
    multiply_adds_of_blocks: list[int]

    @property
    def wavefronts_over_ideal(self):
        return self.wavefronts / self.ideal_wavefronts

    @property
    def longest_block_over_mean(self):
        """In multiply-adds, among the blocks that had any."""
        blocks = [work for work in self.multiply_adds_of_blocks if work > 0]
        return max(blocks) * len(blocks) / sum(blocks)


def take_counts() -> Counts:
    """Returns the counts since the last call, and resets them."""
    tf.add(1.0, 1.0).numpy()  # Streams defer their work, until a stock op must run after it.
    find_counters = ctypes.CDLL(tso.library_path()).TfSparseOpsEmulatedCounters
    find_counters.restype = ctypes.POINTER(_Counters)
    pointer = find_counters()
    current = pointer.contents
    counts = Counts(
        current.multiply_adds,
        current.half_mmas / 2,
        current.wavefronts,
        current.ideal_wavefronts,
        current.global_bytes,
        current.multiply_adds_of_blocks[: current.blocks],
    )
    pointer[0] = _Counters()
    return counts


def counts_of(call) -> Counts:
    take_counts()
    call()
    return take_counts()
