"""Finds the records. They are read on first use, so importing the package does not load them."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable

import tensorflow as tf

from tf_sparse_ops import _ops
from tf_sparse_ops._ops.records.record import Example, OpRecord

PREFIX = "SparseOps>"


@functools.cache
def families() -> dict[str, list[OpRecord]]:
    """The `RECORDS` of each `*_record.py`, by a name such as "boxes/nms"."""
    found = {}
    for module in pkgutil.walk_packages(_ops.__path__, f"{_ops.__name__}."):
        if module.name.endswith("_record"):
            family = "/".join(module.name.removesuffix("_record").split(".")[2:])
            found[family] = importlib.import_module(module.name).RECORDS
    return found


def all_records() -> list[OpRecord]:
    return [record for family in families().values() for record in family]


@functools.cache
def records_by_type() -> dict[str, OpRecord]:
    """By the names that ops have in a graph."""
    return {PREFIX + record.name: record for record in all_records()}


def lacks_xla_kernel(op_type: str) -> bool:
    return op_type.startswith(PREFIX) and not records_by_type()[op_type].has_xla_kernel


def examples(records: Iterable[OpRecord] | None = None) -> dict[Example, list[tf.DType]]:
    """Maps each example to the dtypes that it runs in. Records may share an example."""
    dtypes_of: dict[Example, list[tf.DType]] = {}
    for record in all_records() if records is None else records:
        for example in record.examples:
            dtypes = dtypes_of.setdefault(example, [])
            dtypes += [dtype for dtype in record.example_dtypes if dtype not in dtypes]
    return dtypes_of


def examples_in_one_dtype(
    preferred: tf.DType, records: Iterable[OpRecord] | None = None
) -> dict[Example, tf.DType]:
    """Maps each example to `preferred`, or to its first dtype if it does not run in that."""
    return {
        example: preferred if preferred in dtypes else dtypes[0]
        for example, dtypes in examples(records).items()
    }
