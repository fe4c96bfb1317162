"""The counting in benchmarks/sass.py, on made-up listings."""

import pytest

from benchmarks import sass


def main_loop(*lines):
    """Instruction i is at address 0x10 * i."""
    listing = "".join(
        f"  /*{16 * index:04x}*/  {line} ;  /* 0x000fe40000000f00 */\n"
        for index, line in enumerate(lines)
    )
    return sass.main_loop(sass.parse(listing))


def test_the_path_takes_wide_loads_and_mmas_and_skips_the_rest():
    loop = main_loop(
        "MOV R0, RZ",
        "IADD3 R1, R1, 0x1, RZ",  # 0x10: the outer loop starts.
        "BAR.SYNC 0x0",  # 0x20: the inner loop starts.
        "@P0 BRA 0x70",
        "LDG.E.128 R4, [R2.64]",
        "STS.128 [R3], R4",
        "BRA 0x80",
        "LDG.E.U16 R4, [R2.64]",  # 0x70: quicker, but not a wide load.
        "@!P1 BRA 0xb0",
        "HMMA.16816.F32 R8, R4, R6, R8",
        "HMMA.16816.F32 R12, R4, R6, R12",
        "BRA.U !UP0, 0xd0",  # 0xb0
        "IMAD R5, R5, R6, RZ",
        "@P2 BRA 0x20",  # 0xd0
        "@P3 BRA 0x10",
        "EXIT",
    )
    addresses = [instruction.address for instruction in loop.path]
    assert addresses == [0x20, 0x30, 0x40, 0x50, 0x60, 0x80, 0x90, 0xA0, 0xB0, 0xD0]
    assert loop.instructions_per_mma == 5


@pytest.mark.parametrize(
    ("opcode", "mmas"),
    [("HMMA.16816.F32.BF16", 1), ("HMMA.1688.F32.TF32", 1), ("HMMA.1688.F32", 0.5)],
)
def test_an_mma_of_half_the_depth_counts_as_half(opcode, mmas):
    assert main_loop("BAR.SYNC 0x0", f"{opcode} R8, R4, R6, R8", "@P0 BRA 0x0").mmas == mmas


def test_a_main_loop_needs_a_barrier_and_an_mma():
    assert main_loop("BAR.SYNC 0x0", "HMMA.16816.F32 R8, R4, R6, R8", "@P0 BRA 0x10") is None
    assert main_loop("BAR.SYNC 0x0", "FFMA R8, R4, R6, R8", "@P0 BRA 0x0") is None
