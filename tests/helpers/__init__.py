"""What several test files need."""

from tests.helpers.cases import (
    data_path,
    golden_cases,
    needs_data,
    needs_xla,
    only_on_the_cpu,
    recorded_network,
    slow_cases,
)
from tests.helpers.comparing import (
    BAD_INPUT,
    TOLERANCE,
    assert_close,
    assert_equal,
    count_ops,
    numbers,
)
from tests.helpers.gradients import check_gradients, check_second_derivatives, with_gradients
from tests.helpers.inputs import grid_at
from tests.helpers.memory import cap_memory, process_bytes, sanitizer_environment
from tests.helpers.processes import ONE_THREAD, ROOT, run_forked, run_python
from tf_sparse_ops._ops.records.random_values import (
    grid_signature,
    normal,
    random_boxes,
    random_grid,
)
from tf_sparse_ops._ops.records.record import DTYPES

__all__ = [
    "BAD_INPUT",
    "DTYPES",
    "ONE_THREAD",
    "ROOT",
    "TOLERANCE",
    "assert_close",
    "assert_equal",
    "cap_memory",
    "check_gradients",
    "check_second_derivatives",
    "count_ops",
    "data_path",
    "golden_cases",
    "grid_at",
    "grid_signature",
    "needs_data",
    "needs_xla",
    "normal",
    "numbers",
    "only_on_the_cpu",
    "process_bytes",
    "random_boxes",
    "random_grid",
    "recorded_network",
    "run_forked",
    "run_python",
    "sanitizer_environment",
    "slow_cases",
    "with_gradients",
]
