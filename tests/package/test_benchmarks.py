"""The benchmarks' own arithmetic, on made-up times."""

import collections
import math
import random

import numpy as np

from benchmarks import records, tables
from benchmarks.rounds import timed_rounds


def rounds_of(times, count):
    """`times` has each contender's, turn by turn. Also returns the order of all turns."""
    turns, order = {name: iter(values) for name, values in times.items()}, []

    def take_turn(name):
        order.append(name)
        return next(turns[name])

    kept = timed_rounds(take_turn, list(times), count, random.Random(0))
    return {name: values.tolist() for name, values in kept.items()}, order


def test_a_disturbed_round_is_repeated_for_every_contender():
    kept, order = rounds_of({"ours": [1, 1.1, 1.05, 1], "peer": [2, 9, 2.1, 2.2]}, 3)
    assert kept == {"ours": [1, 1.05, 1], "peer": [2, 2.1, 2.2]}
    assert len(order) == 8


def test_a_machine_that_never_calms_down_keeps_its_best_rounds():
    kept, order = rounds_of({"ours": [4, 1, 3, 2, 1]}, 2)
    assert (kept, len(order)) == ({"ours": [1, 2]}, 4)


def test_each_contender_comes_first_about_as_often():
    _, order = rounds_of({name: [1] * 300 for name in "abc"}, 300)
    assert all(80 < count < 120 for count in collections.Counter(order[::3]).values())


def test_a_table_survives_its_file_and_shows_the_median_of_the_ratios(tmp_path):
    ours, peer = np.array([1.0, 2, 4]), np.array([8.0, 3, 5])  # The ratio of the medians is 2.5.
    row = {
        "ms": tables.duration(ours),
        "ratio": tables.ratio(peer / ours),
        "share": tables.share(ours / 8),
        "absent": tables.ratio(ours * math.nan),
    }
    records.write(tmp_path / "suite.json", [tables.Table("name", [row])])
    text = tables.markdown(records.read(tmp_path)["name"])
    assert text.splitlines()[-1] == "| 2.00 | 1.50 (1.25 to 8.00) | 25% (12 to 50) | - |"


def test_no_recorded_round_beats_the_ceiling():
    rows = [row for table in records.read().values() for row in table if "of sgemm" in row]
    assert rows
    assert max(max(row["of sgemm"]["share"]) for row in rows) < 1
