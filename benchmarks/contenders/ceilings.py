"""What the machine can do at best."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.processes import THREADS
from benchmarks.workloads import random

SGEMM_SIZE = 2048
SGEMM_FLOPS = 2 * SGEMM_SIZE**3


def sgemm():
    a, b = random(2, SGEMM_SIZE, SGEMM_SIZE)
    product = np.empty_like(a)
    return lambda: np.matmul(a, b, out=product)


def memcpy(size):
    """Between buffers that are already paged in, on as many threads as the others have."""
    source, target = np.ones((2, THREADS, size // THREADS), np.uint8)
    pool = ThreadPoolExecutor(THREADS - 1)

    def copy():
        others = [pool.submit(np.copyto, target[i], source[i]) for i in range(1, THREADS)]
        np.copyto(target[0], source[0])
        return [other.result() for other in others]

    if size <= 2**20:  # Waking another thread would take longer than the copy.
        return lambda: np.copyto(target, source)
    return copy
