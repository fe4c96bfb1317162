"""Steps on simulated cores. benchmarks/simulated_cores.cc says how they are simulated."""

import ctypes
import functools
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build/simulated"
TRANSFORMER_SITES = 20_000


@functools.cache
def _library():
    assert "tf_sparse_ops" not in sys.modules, "The real library is already loaded."
    sys.path.insert(0, str(FOLDER))  # The package takes the first library on this path.
    import tf_sparse_ops as tso

    library = ctypes.CDLL(tso.library_path())
    library.TfSparseOpsTakeLoops.restype = ctypes.c_char_p
    return library


@functools.cache
def _step(network, scan, training):
    from benchmarks.contenders import our_networks, ours

    if network == "U-Net":
        step = ours.unet(scan, training)
    else:
        step = our_networks.network(network, scan, training, TRANSFORMER_SITES)
    for _ in range(2):  # These trace it, and fault its memory in.
        step()
    return step


def loops_of_a_step(network, scan, training, cores):
    """The seconds of one step, and each parallel loop's name, measured and simulated seconds.

    TensorFlow must have one thread, so that its own ops are serial.
    """
    library = _library()
    library.TfSparseOpsSimulateCores(cores)
    step = _step(network, scan, training)
    library.TfSparseOpsTakeLoops()
    start = time.process_time()
    step()
    seconds = time.process_time() - start
    lines = [line.split(" ", 2) for line in library.TfSparseOpsTakeLoops().decode().splitlines()]
    return seconds, [
        (name, float(measured), float(simulated)) for measured, simulated, name in lines
    ]
