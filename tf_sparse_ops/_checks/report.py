"""Writes the findings as Markdown, which reads well in a terminal and in a bug report."""

import collections
import textwrap
from collections.abc import Collection, Sequence

from tf_sparse_ops._checks.comparisons import Failure, Outcome
from tf_sparse_ops._checks.unet import Timing

_LONGEST_PROBLEM = 300  # TensorFlow's errors can list every kernel and attribute.


def summary(outcomes: Sequence[Outcome]) -> str:
    """A row for each device and float type. The dtypes that must be equal share one."""
    groups = collections.defaultdict(list)
    for outcome in outcomes:
        comparison = outcome.comparison
        tolerance = comparison.tolerance(outcome.dtype)
        dtype = comparison.dtype_name(outcome.dtype) if tolerance else "others"
        groups[comparison.subject.name, comparison.reference.name, dtype, tolerance].append(outcome)

    rows = []
    for (device, reference, dtype, tolerance), group in sorted(groups.items()):
        failed = sum(outcome.failure is not None for outcome in group)
        error = max(outcome.error for outcome in group)
        limit = f"{tolerance:.0e}" if tolerance else "exact"
        rows.append([device, reference, dtype, str(len(group)), str(failed), f"{error:.1e}", limit])
    return _table(["Device", "Against", "Dtype", "Cases", "Failed", "Largest error", "Limit"], rows)


def timings(measured: Sequence[Timing]) -> str:
    rows = [
        [device, str(sites), f"{1000 * inference:.1f} ms", f"{1000 * training:.1f} ms"]
        for device, sites, inference, training in measured
    ]
    return _table(["U-Net on", "Sites", "Inference", "With gradients"], rows)


def verdict(failures: Sequence[Failure], op_count: int, unchecked: Collection[str]) -> str:
    lines = []
    if failures:
        rows = [
            [device, ", ".join(sorted(ops)), case, dtype, _one_line(problem)]
            for device, ops, case, dtype, problem in failures
        ]
        lines.append(_table(["Device", "Ops", "Case", "Dtype", "Problem"], rows) + "\n")
        lines.append(
            f"FAILED: {len(failures)} of the cases. Please put all of this output in a bug report, "
            "with that of `nvidia-smi` if a GPU failed."
        )
    if unchecked:
        lines.append(f"FAILED: no case could check {', '.join(sorted(unchecked))}.")
    return "\n".join(lines) or f"All cases passed. Ops checked: {op_count}."


def _one_line(text: str) -> str:
    return textwrap.shorten(text, _LONGEST_PROBLEM, placeholder=" ...").replace("|", r"\|")


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    lines = []
    for row in [heads, ["-" * width for width in widths], *rows]:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
