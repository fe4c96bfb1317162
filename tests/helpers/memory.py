"""Measures and limits this process's memory."""

import os
import resource
from pathlib import Path


def process_bytes(field):
    """A size from /proc/self/status, such as "VmRSS" for the resident memory."""
    kibibytes = Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]
    return 1024 * int(kibibytes)


def cap_memory(spare_bytes):
    """Lets this process map only so much more. AddressSanitizer has a cap of its own."""
    if "ASAN_OPTIONS" not in os.environ:
        limit = process_bytes("VmSize") + spare_bytes
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
