"""Reads a kernel's cost from its machine code, which needs no GPU.

python -m benchmarks.sass LIBRARY ARCHITECTURE PATTERN
"""

import argparse
import dataclasses
import os
import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

# Where pip puts cuobjdump and nvdisasm. A full CUDA toolkit has them on PATH.
CUDA_TOOLS = Path(sysconfig.get_path("platlib")) / "nvidia/cu13/bin"


@dataclasses.dataclass(frozen=True)
class Instruction:
    address: int
    is_predicated: bool
    opcode: str
    operands: str

    @property
    def mmas(self) -> float:
        """Its work in units of m16n8k16 on 16-bit types, or of m16n8k8 on TF32."""
        if not self.opcode.startswith("HMMA"):
            return 0
        is_whole = ".16816" in self.opcode or (".1688" in self.opcode and ".TF32" in self.opcode)
        return 1 if is_whole else 0.5

    @property
    def is_wide_load(self) -> bool:
        """Whether it copies asynchronously, or loads 16 bytes that may be in global memory."""
        name, *modifiers = self.opcode.split(".")
        return name == "LDGSTS" or (name in ("LD", "LDG") and "128" in modifiers)

    @property
    def target(self) -> int | None:
        """The address that it may branch to."""
        address = re.search(r"0x[0-9a-f]+$", self.operands)
        return int(address[0], 16) if address and self.opcode.startswith("BRA") else None

    @property
    def may_fall_through(self) -> bool:
        if not self.opcode.startswith(("BRA", "EXIT")):
            return True
        # A branch can also take its condition as an operand.
        return self.is_predicated or re.search(r"P\d|UR", self.operands) is not None


@dataclasses.dataclass(frozen=True)
class Loop:
    """One pass through a loop, on the quickest path that does every MMA and every 16-byte load.

    That leaves out a slower alternative to those loads, such as one for misaligned rows.
    """

    path: tuple[Instruction, ...]

    @property
    def mmas(self) -> float:
        return sum(instruction.mmas for instruction in self.path)

    @property
    def instructions_per_mma(self) -> float:
        return len(self.path) / self.mmas


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    registers: int
    stack_bytes: int  # Registers spill into the stack frame, so with none there are no spills.
    main_loop: Loop | None


def attention_instructions_per_pair(kernel: Kernel, depth: int, *, is_tf32: bool) -> float:
    """A thread's instructions in attention's forward loop, for each of its pairs of query and key.

    A pair takes two products of `depth` terms. One MMA does 1,024 terms of TF32, or twice as many
    of a half type, for a warp of 32 threads.
    """
    assert kernel.main_loop is not None
    pairs = kernel.main_loop.mmas * (1024 if is_tf32 else 2048) / (2 * depth) / 32
    return len(kernel.main_loop.path) / pairs


def parse(listing: str) -> list[Instruction]:
    """The instructions in cuobjdump's listing of one function."""
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(@\S+\s+)?([\w.]+)(.*?);", listing)
    return [
        Instruction(int(address, 16), bool(predicate), opcode, operands.strip())
        for address, predicate, opcode, operands in lines
    ]


def _quickest_path(body: Sequence[Instruction]) -> tuple[Instruction, ...]:
    """From a loop's first instruction to its last, by forward branches. Empty if there is none."""
    index_at = {instruction.address: index for index, instruction in enumerate(body)}
    # For each instruction, the best way to arrive. Tuples compare in order, so doing more MMAs and
    # wide loads counts before being short.
    costs = {0: (0, 0)}
    previous: dict[int, int] = {}
    for index, instruction in enumerate(body[:-1]):
        if index not in costs:
            continue
        negated_work, length = costs[index]
        if instruction.mmas or instruction.is_wide_load:
            negated_work -= 1
        cost = (negated_work, length + 1)
        successors = [index + 1] if instruction.may_fall_through else []
        if instruction.target in index_at and instruction.target > instruction.address:
            successors.append(index_at[instruction.target])
        for successor in successors:
            if successor not in costs or cost < costs[successor]:
                costs[successor] = cost
                previous[successor] = index

    indices = [len(body) - 1]
    if indices[0] not in costs:
        return ()
    while indices[-1] != 0:
        indices.append(previous[indices[-1]])
    return tuple(body[index] for index in reversed(indices))


def main_loop(instructions: Sequence[Instruction]) -> Loop | None:
    """The innermost loop with a barrier and MMAs. Of several, the one with the most MMAs."""
    bodies = []
    for branch in instructions:
        if branch.target is None or branch.target > branch.address:
            continue
        body = [each for each in instructions if branch.target <= each.address <= branch.address]
        has_barrier = any(each.opcode.startswith("BAR") for each in body)
        if has_barrier and any(each.mmas for each in body):
            bodies.append(body)

    def holds_another(outer: list[Instruction]) -> bool:
        return any(set(inner) < set(outer) for inner in bodies)

    loops = [Loop(_quickest_path(body)) for body in bodies if not holds_another(body)]
    return max((loop for loop in loops if loop.mmas), key=lambda loop: loop.mmas, default=None)


def _run(*command: str | Path, stdin: str = "", cwd: str | None = None) -> str:
    path = f"{CUDA_TOOLS}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    result = subprocess.run(
        command, input=stdin, cwd=cwd, env=environment, capture_output=True, text=True
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")
    return result.stdout


def kernels(library: str | Path, architecture: int, pattern: str) -> list[Kernel]:
    """The kernels in a library or an object whose demangled names match a regular expression.

    `architecture` is 80 for sm_80. The result is in order of name.
    """
    # Asked for functions by name, cuobjdump reads their whole file again for each. Taking the files
    # out of the library, and listing each one once, is many times quicker.
    with tempfile.TemporaryDirectory() as folder:
        _run("cuobjdump", "--extract-elf=all", Path(library).resolve(), cwd=folder)
        files = Path(folder).glob(f"*.sm_{architecture}.cubin")
        found = [kernel for file in files for kernel in _kernels_in(file, pattern)]
    return sorted(found, key=lambda kernel: kernel.name)


def _kernels_in(cubin: Path, pattern: str) -> list[Kernel]:
    report = _run("cuobjdump", "--dump-resource-usage", cubin)
    usages = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", report)
    names = _run("c++filt", stdin="\n".join(symbol for symbol, _, _ in usages)).splitlines()
    matches = {
        symbol: (name, int(registers), int(stack_bytes))
        for name, (symbol, registers, stack_bytes) in zip(names, usages, strict=True)
        if re.search(pattern, name)
    }
    if not matches:
        return []

    assembly = _run("cuobjdump", "--dump-sass", cubin)
    listings = dict(part.split(maxsplit=1) for part in assembly.split("Function : ")[1:])
    return [Kernel(*matches[symbol], main_loop(parse(listings[symbol]))) for symbol in matches]


def main() -> None:
    parser = argparse.ArgumentParser(description="Reads kernels' costs from their machine code.")
    parser.add_argument("library")
    parser.add_argument("architecture", type=int, help="80 for sm_80")
    parser.add_argument("pattern", help="a regular expression for the demangled name")
    arguments = parser.parse_args()
    for kernel in kernels(arguments.library, arguments.architecture, arguments.pattern):
        print(kernel.name)
        print(f"  {kernel.registers} registers, {kernel.stack_bytes} bytes of stack")
        if loop := kernel.main_loop:
            counts = f"{len(loop.path)} instructions for {loop.mmas:g} MMAs"
            print(f"  main loop: {counts}, {loop.instructions_per_mma:.2f} each")


if __name__ == "__main__":
    main()
