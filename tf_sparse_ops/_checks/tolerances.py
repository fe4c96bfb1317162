"""How far a result may be off, as a share of the largest expected magnitude.

`tso check`, the tests and gpu/check all read these. gpu/check runs without TensorFlow, so this file
imports nothing.
"""

# From the exact result. A half type gets one rounding. "tf32" is float32 on tensor cores, whose
# factors are rounded to as many bits as float16 has.
FROM_EXACT = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 5e-13, "tf32": 1e-3}
# Between two kernels, each of which may be that far off in its own direction.
BETWEEN_KERNELS = {name: 2 * tolerance for name, tolerance in FROM_EXACT.items()}
