"""All that is known of one op, apart from its code."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._graphs.own_rules import ReachRule

if TYPE_CHECKING:  # It needs the library, whose loader asks the records about XLA.
    from tf_sparse_ops._ops.records.inputs import Inputs

Example = Callable[["Inputs"], Any]

DTYPES = (tf.float16, tf.bfloat16, tf.float32, tf.float64)  # Those of features.
# The instruction sets that the loops in cc/cpu/simd are compiled for, beyond the baseline.
FLOAT_VECTORS = ("avx2", "avx512")


@dataclasses.dataclass(frozen=True)
class OpRecord:
    """The checks, the exports, the tests and docs/ops.md all read these.

    tests/package/test_records.py names what a new op lacks. The tests of tiles hold `reach` to the
    truth, and those on the fake GPU do so for `waits` and host memory.

    Attributes:
        name: The op's registered name, without "SparseOps>".
        examples: Named functions of `Inputs` that return tensors, in any nesting. Either the call
            or its gradient must run the op. Each must work eagerly, and when traced with
            `Inputs.signature`. The fuzzer starts from the calls that they make, so together they
            should use every optional input.
        reach: How far the op looks, for `tso.receptive_field`. `_graphs/reach.py` explains the
            rules. With `has_no_rule`, a model that uses the op needs an explicit halo.
        takes_row_counts: An input is a number of rows, which `reach` checks itself.
        dtypes: What the op's attribute `T` allows, or nothing if it has none. The examples run
            in each.
        only_for_training: Inference never runs it, so it needs no portable form. TensorFlow derives
            the gradients of the portable forms itself.
        is_loss: It is only for training, but is no op's gradient. So it does need a portable form,
            or `tso check` would have nothing to compare it with on a CPU.
        instruction_sets: Those that it has loops of its own for, as `tso.build_info` names them.
            The tests of its family are run again on each.
        has_xla_kernel: XLA can compile it.
        host_memory: The inputs and outputs that its GPU kernel keeps in host memory.
        int32_host_memory: Those that join them when `T` is int32. TensorFlow keeps int32 tensors
            on the host, so an op that moves data of any dtype must expect them there.
        waits: How often and why it waits for a GPU, or `None` if it never does. Mark each example
            that waits with `@waits`.
        bends_at_zero: Its gradient jumps where its result is 0, as a ReLU's does. `tso check`
            then leaves the results near 0 out of the gradients that it compares.
    """

    name: str
    examples: Sequence[Example]
    reach: ReachRule
    _: dataclasses.KW_ONLY
    takes_row_counts: bool = False
    dtypes: Sequence[tf.DType] = DTYPES
    only_for_training: bool = False
    is_loss: bool = False
    instruction_sets: Sequence[str] = ()
    has_xla_kernel: bool = False
    host_memory: Collection[str] = ()
    int32_host_memory: Collection[str] = ()
    waits: str | None = None
    bends_at_zero: bool = False

    @property
    def example_dtypes(self) -> Sequence[tf.DType]:
        return self.dtypes or [tf.float32]

    @property
    def needs_portable_form(self) -> bool:
        return self.is_loss or not self.only_for_training

    def is_named_in(self, raw_names: Iterable[str]) -> bool:
        """Whether the op is among these attributes of `raw_ops`, such as `sparse_ops_to_dense`."""
        return f"sparseops{self.name.lower()}" in {name.replace("_", "") for name in raw_names}


class Traffic(NamedTuple):
    """The most that an example and its gradient may hold a GPU up."""

    waits: int = 0  # By our kernels, for a count of sites or to report bad input.
    # Checks in stock ops bring their verdicts to the host. Any of a grid's tensors is far larger.
    downloaded_bytes: int = 0


_TRAFFIC: dict[Example, Traffic] = {}


def waits(count: int, *, downloaded_bytes: int = 0) -> Callable[[Example], Example]:
    """Marks an example with its `Traffic`, for grids whose sites are already checked."""

    def mark(example: Example) -> Example:
        _TRAFFIC[example] = Traffic(count, downloaded_bytes)
        return example

    return mark


def traffic_of(example: Example) -> Traffic:
    return _TRAFFIC.get(example, Traffic())
