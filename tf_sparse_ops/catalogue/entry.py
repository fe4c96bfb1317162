"""What the catalogue says of one op."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import tensorflow as tf

from tf_sparse_ops.catalogue.inputs import Inputs
from tf_sparse_ops.catalogue.random_values import DTYPES

Example = Callable[[Inputs], Any]

# The usual reason for having no portable form.
GRADIENT_ONLY = "Only gradients use it, and TensorFlow derives those of the stock forms itself."


@dataclasses.dataclass(frozen=True)
class Entry:
    """One op.

    Attributes:
        name: The op's registered name, without "SparseOps>".
        examples: Named functions of `Inputs` that return tensors, in any nesting. Either the call
            or its gradient must run the op. Each must work eagerly, and when traced with
            `Inputs.signature`. The fuzzer starts from the calls that they make, so together they
            should use every optional input.
        dtypes: What the op's attribute `T` allows, or nothing if it has none. The examples run
            in each.
        host_memory: The inputs and outputs that its GPU kernel keeps in host memory.
        int32_host_memory: Those that join them when `T` is int32. TensorFlow keeps int32 tensors
            on the host, so an op that moves data of any dtype must expect them there.
        not_portable: Why the op has no form in stock ops, or `None` if it has one.
        bends_at_zero: Its gradient jumps where its result is 0, as a ReLU's does. `tso check`
            then leaves the results near 0 out of the gradients that it compares.
    """

    name: str
    examples: Sequence[Example]
    dtypes: Sequence[tf.DType] = tuple(DTYPES)
    host_memory: Collection[str] = ()
    int32_host_memory: Collection[str] = ()
    not_portable: str | None = None
    bends_at_zero: bool = False

    @property
    def example_dtypes(self) -> Sequence[tf.DType]:
        return self.dtypes or [tf.float32]

    def is_named_in(self, raw_names: Iterable[str]) -> bool:
        """Whether the op is among these attributes of `raw_ops`, such as `sparse_ops_to_dense`."""
        return f"sparseops{self.name.lower()}" in {name.replace("_", "") for name in raw_names}
