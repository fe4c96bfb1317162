"""Measures and limits this process's memory."""

import os
import resource
import subprocess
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


def sanitizer_environment():
    """For a Python that loads a library which was built with AddressSanitizer."""
    runtimes = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(runtimes),
        # This stands in for the cap on memory, which the sanitizer's own mappings rule out.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=256:"
        "malloc_context_size=0",
    }
