"""Times calls that queue work on the GPU. PyTorch shares our stream, so one wait serves both."""

import time

import numpy as np
import tfso_gpu as gpu
import torch

DEVICE = "cpu" if gpu.emulated else "cuda"
TYPES = {"float16": "float16", "TF32": "float32"}
ROUNDS = 5
SECONDS_IN_TURN = 0.01


def _burst(call, count):
    gpu.wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    gpu.wait()
    return (time.perf_counter() - start) / count


def microseconds(**calls):
    """Each call's time in every round. They take turns, and one that is None gets NaN."""
    present = {name: call for name, call in calls.items() if call is not None}
    rounds = [{name: _burst(call, 1) for name, call in present.items()}]
    if not gpu.emulated:  # That round compiled the peer's kernels, and filled the memory pools.
        counts = {name: int(SECONDS_IN_TURN / _burst(call, 2)) for name, call in present.items()}
        rounds = [
            {name: _burst(call, np.clip(counts[name], 1, 200)) for name, call in present.items()}
            for _ in range(ROUNDS)
        ]
    return {name: 1e6 * np.array([each.get(name, np.nan) for each in rounds]) for name in calls}


def leaf(values):
    return torch.tensor(values, device=DEVICE, requires_grad=True)


def passes(forward, leaves, grad):
    """Of a function in PyTorch: its forward pass alone, and its backward pass alone."""
    output = forward()
    return (
        torch.no_grad()(forward),
        lambda: torch.autograd.grad(output, leaves, grad, retain_graph=True),
    )


def require_agreement(ours, theirs):
    """Both round their factors, so this only shows that they time the same function."""
    expected = theirs.detach().cpu().numpy()
    np.testing.assert_allclose(ours, expected, rtol=0, atol=0.01 * np.abs(expected).max())
