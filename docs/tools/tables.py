"""Fills in the tables that follow from other sources: `python -m docs.tools.tables`.

A page asks for one with a line such as `<!-- table: U-Net -->`. The sources are the benchmarks'
recorded results, the ops' records, and the tolerances.
"""

import re
from pathlib import Path

from benchmarks import records
from benchmarks.tables import Row, markdown
from tf_sparse_ops._checks.tolerances import BETWEEN_KERNELS
from tf_sparse_ops._graphs.own_rules import has_no_rule, looks_at_a_whole_sample
from tf_sparse_ops._ops.records.index import all_records
from tf_sparse_ops._ops.records.record import DTYPES, OpRecord

PAGES = sorted(Path(__file__).parents[1].glob("*.md"))
_TABLE = re.compile(r"^<!-- table: (.+) -->\n(?:\n(?:\|.*\n)+)?", re.MULTILINE)


def _dtypes(record: OpRecord) -> str | None:
    if set(record.dtypes) > set(DTYPES):
        return "any"
    if set(record.dtypes) == set(DTYPES):
        return "floats"
    return ", ".join(dtype.name for dtype in record.dtypes) or None


def _row_of(record: OpRecord) -> Row:
    is_local = record.reach not in (has_no_rule, looks_at_a_whole_sample)
    return {
        "Op": f"`{record.name}`",
        "dtypes": _dtypes(record),
        "XLA": "yes" if record.has_xla_kernel else None,
        "Tiles": "yes" if is_local else None,
        "Vector loops": ", ".join(record.instruction_sets) or None,
    }


def _tables_of_ops() -> dict[str, list[Row]]:
    ops = sorted(all_records(), key=lambda record: record.name)
    return {
        "ops of inference": [_row_of(op) for op in ops if not op.only_for_training],
        "ops of training": [
            {key: cell for key, cell in _row_of(op).items() if key != "Tiles"}
            for op in ops
            if op.only_for_training
        ],
        "waits": [{"Op": f"`{op.name}`", "Waits": op.waits} for op in ops if op.waits],
        "host memory": [
            {
                "Op": f"`{op.name}`",
                "On the host": ", ".join(f"`{x}`" for x in sorted(op.host_memory)),
            }
            for op in ops
            if op.host_memory
        ],
    }


def filled_pages() -> dict[Path, str]:
    tolerances = {name: f"{limit:g}" for name, limit in BETWEEN_KERNELS.items()}
    tables = records.read() | _tables_of_ops() | {"tolerances": [tolerances]}

    def filled(match: re.Match[str]) -> str:
        return f"<!-- table: {match[1]} -->\n\n{markdown(tables[match[1]])}\n"

    return {page: _TABLE.sub(filled, page.read_text()) for page in PAGES}


if __name__ == "__main__":
    for page, text in filled_pages().items():
        page.write_text(text)
