"""The options of `tso check`, and the order of its steps."""

import argparse
import sys
from collections.abc import Collection, Sequence

import tensorflow as tf

from tf_sparse_ops._checks import driver, machine, report
from tf_sparse_ops._checks.cases import Case, example_cases
from tf_sparse_ops._checks.comparisons import (
    Comparison,
    Outcome,
    comparisons_on,
    cpu_against_portable_forms,
    outcomes_of,
)
from tf_sparse_ops._checks.convolutions import convolution_cases
from tf_sparse_ops._checks.transformers import transformer_cases
from tf_sparse_ops._checks.unet import time_unet
from tf_sparse_ops._ops.records.index import all_records

SUMMARY = "Test every op on each GPU against the CPU, and time a U-Net."
DEFAULT_POINTS = 10_000
FEWEST_POINTS = 20
OP_NAMES = sorted(record.name for record in all_records())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--points",
        type=_point_count,
        default=DEFAULT_POINTS,
        metavar="N",
        help="the size of the inputs and of the U-Net's scan; fewer are quicker, and find fewer "
        "faults (default: %(default)s)",
    )
    parser.add_argument(
        "--ops",
        nargs="+",
        choices=OP_NAMES,
        metavar="OP",
        help="run only the cases of these ops, and no U-Net: %(choices)s",
    )


def _point_count(text: str) -> int:
    if not text.isdecimal() or int(text) < FEWEST_POINTS:
        raise argparse.ArgumentTypeError(f"must be an integer from {FEWEST_POINTS}, but is {text}")
    return int(text)


def run(options: argparse.Namespace) -> int:
    # This starts the devices. Some cannot be described before that.
    gpus = [device.name for device in tf.config.list_logical_devices("GPU")]
    print(machine.describe(), end="\n\n", flush=True)
    missing = driver.why_cards_are_missing()
    unusable = machine.why_gpus_are_unusable(gpus) if gpus else None
    problems = [problem for problem in (missing, unusable) if problem]
    for problem in problems:
        print(f"A GPU cannot be used. {problem}")
    if unusable:
        gpus = []
    elif not gpus and not missing:
        print(machine.NO_GPU)
    if not gpus:
        print("Checking the CPU against the portable forms, which use only stock ops.\n")

    passed = check_devices(gpus, options.points, options.ops)
    for problem in problems:
        print(f"FAILED: a GPU cannot be used. {problem}")
    return 0 if passed and not problems else 1


def check_devices(devices: Sequence[str], points: int, ops: Collection[str] | None = None) -> bool:
    """Prints how the devices compare with the CPU, and returns whether all is well.

    Args:
        devices: Names such as `"/device:GPU:0"`. With none, the CPU is compared with the portable
            forms.
        points: About how many rows each input has.
        ops: Names of ops. `None` is all of them, and the U-Net too.
    """
    cases = [*example_cases(points), *convolution_cases(points), *transformer_cases(points)]
    if ops is not None:
        cases = [case for case in cases if case.ops & set(ops)]
    comparisons = [each for device in devices for each in comparisons_on(device)]
    outcomes = _run_cases(cases, comparisons or [cpu_against_portable_forms()])
    print(report.summary(outcomes), end="\n\n", flush=True)
    failures = [outcome.failure for outcome in outcomes if outcome.failure]

    if ops is None:
        _show_progress("U-Net")
        timings, unet_failures = time_unet(devices, points)
        _show_progress("")
        print(report.timings(timings), end="\n\n")
        failures += unet_failures

    wanted = set(ops or OP_NAMES)
    unchecked = wanted.difference(*(outcome.ops for outcome in outcomes))
    print(report.verdict(failures, len(wanted), unchecked))
    return not failures and not unchecked


def _run_cases(cases: Sequence[Case], comparisons: Sequence[Comparison]) -> list[Outcome]:
    outcomes = []
    for number, case in enumerate(cases, 1):
        _show_progress(f"{number}/{len(cases)} {case.name} {case.dtype.name}")
        outcomes += outcomes_of(case, comparisons)
    _show_progress("")
    return outcomes


def _show_progress(text: str) -> None:
    """Rewrites one line of the terminal. After a crash, that line names the case."""
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
