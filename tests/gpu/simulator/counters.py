"""What kernels have asked of the emulated card. gpu/emulator/counters.h defines each count."""

import ctypes
import dataclasses

import tf_sparse_ops as tso


class _Counters(ctypes.Structure):
    _fields_ = (
        ("multiply_adds", ctypes.c_int64),
        ("wavefronts", ctypes.c_int64),
        ("ideal_wavefronts", ctypes.c_int64),
        ("global_bytes", ctypes.c_int64),
        ("blocks", ctypes.c_int64),
        ("multiply_adds_of_blocks", ctypes.POINTER(ctypes.c_int64)),
    )


@dataclasses.dataclass(frozen=True)
class Counts:
    multiply_adds: int
    wavefronts: int
    ideal_wavefronts: int
    global_bytes: int
    multiply_adds_of_blocks: list[int]


def take_counts() -> Counts:
    """Returns the counts since the last call, and resets them.

    Streams defer their work, so first read a result of the ops that are to be counted.
    """
    find_counters = ctypes.CDLL(tso.library_path()).TfSparseOpsEmulatedCounters
    find_counters.restype = ctypes.POINTER(_Counters)
    pointer = find_counters()
    current = pointer.contents
    counts = Counts(
        current.multiply_adds,
        current.wavefronts,
        current.ideal_wavefronts,
        current.global_bytes,
        current.multiply_adds_of_blocks[: current.blocks],
    )
    pointer[0] = _Counters()
    return counts
