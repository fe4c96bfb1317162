"""Every op of the library, with example calls and what it supports.

These checks are driven by the catalogue, so they cover an op as soon as it has an entry:

- `tso check`, which compares a GPU with the CPU (command/check);
- the fuzzer, which spoils the calls that the examples make (tests/robustness/fuzz.py);
- the run of large inputs under the sanitizers (tests/robustness/edges.py);
- the check of the GPU kernels' registrations (tests/gpu/registry.py);
- the comparison of portable forms with native ops (tests/deploy/test_portable_ops.py);
- the recording of a release (tests/deploy/record_release.py).

To add an op, add an `Entry` to `ENTRIES` in its domain's file under `domains`. A new file there is
found without being listed.
"""

import importlib
import pkgutil
from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops.catalogue import domains
from tf_sparse_ops.catalogue.entry import Entry, Example

ENTRIES: list[Entry] = [
    entry
    for module in pkgutil.iter_modules(domains.__path__, f"{domains.__name__}.")
    for entry in importlib.import_module(module.name).ENTRIES
]


def examples(entries: Sequence[Entry] = ENTRIES) -> dict[Example, list[tf.DType]]:
    """Maps each example to the dtypes that it runs in. Entries may share an example."""
    dtypes_of: dict[Example, list[tf.DType]] = {}
    for entry in entries:
        for example in entry.examples:
            dtypes = dtypes_of.setdefault(example, [])
            dtypes += [dtype for dtype in entry.example_dtypes if dtype not in dtypes]
    return dtypes_of


def examples_in_one_dtype(
    preferred: tf.DType, entries: Sequence[Entry] = ENTRIES
) -> dict[Example, tf.DType]:
    """Maps each example to `preferred`, or to its first dtype if it does not run in that."""
    return {
        example: preferred if preferred in dtypes else dtypes[0]
        for example, dtypes in examples(entries).items()
    }
