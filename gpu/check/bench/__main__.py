"""Prints the tables, and writes them as JSON."""

import argparse
from pathlib import Path

import tfso_gpu as gpu
import torch

from bench import attention, convolution, other_kernels
from benchmarks import records, tables

PARTS = {"convolution": convolution, "attention": attention, "others": other_kernels}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--out", type=Path, default=Path("out/bench"), help="default: out/bench")
    arguments = parser.parse_args()
    card = "Emulated: these times mean nothing." if gpu.emulated else torch.cuda.get_device_name()
    print(card)
    gpu.stop_poisoning()
    torch.backends.cuda.matmul.allow_tf32 = True
    measured = []
    for name in arguments.only:
        for table in PARTS[name].run():
            print(f"\n### {table.name}\n\n{tables.markdown(table.rows)}", flush=True)
            measured.append(table)
            # After each table, so that a run that is cut short keeps its figures.
            records.write(arguments.out / "gpu.json", measured, card=card)


main()
