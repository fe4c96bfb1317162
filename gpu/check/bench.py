"""Times the GPU kernels beside PyTorch, spconv-triton if it is installed, and a plain copy.

On the emulator it runs every line once, on a small cloud, and its times mean nothing.
"""

import importlib.util
import os
import statistics
import time

import numpy as np
import tfso_gpu as gpu
import torch
from arrays import get, put

from benchmarks import workloads
from benchmarks.tables import markdown_header, markdown_row

DEVICE = "cpu" if gpu.emulated else "cuda"
HAS_PEER = not gpu.emulated and importlib.util.find_spec("spconv_triton") is not None
NAN = float("nan")


def print_header(title, columns):
    print(f"\n### {title}\n\n{markdown_header(columns)}")


def print_row(cells):
    """At once, so that a run that is cut short keeps its rows."""
    print(markdown_row(cells), flush=True)


def microseconds(call):
    """The median of several bursts. PyTorch shares our stream, so one wait serves both."""

    def burst(calls):
        gpu.wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        gpu.wait()
        return (time.perf_counter() - start) / calls

    first = burst(1)
    if gpu.emulated:
        return 1e6 * first
    calls = int(np.clip(0.02 / burst(2), 2, 200))
    return 1e6 * statistics.median(burst(calls) for _ in range(5))


def scan():
    """Voxels of a real sweep if there is one, or else of rings on the ground."""
    if os.environ.get("TFSO_REFERENCE_DATA") and not gpu.emulated:
        return "lidar_kitti_000000", workloads.voxels("lidar_kitti_000000")
    rings, steps = (2, 6) if gpu.emulated else (64, 1800)
    radius, angle = np.meshgrid(np.geomspace(4, 50, rings), np.linspace(0, 2 * np.pi, steps))
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle), np.sin(radius) / 9], -1)
    return "made-up sweep", np.unique(np.floor(points.reshape(-1, 3) / 0.05).astype(int), axis=0)


def baseline_conv(features, kernel, pairs):
    """Gather, matmul and scatter, with the pairs ready."""
    output = features.new_zeros(len(features), kernel.shape[-1])
    for matrix, (rows, out_rows) in zip(kernel, pairs, strict=True):
        output.index_add_(0, out_rows, features.index_select(0, rows) @ matrix)
    return output


def torch_times(forward, leaves, grad):
    with torch.no_grad():
        ahead = microseconds(forward)
    output = forward()
    return ahead, microseconds(lambda: torch.autograd.grad(output, leaves, grad, retain_graph=True))


def peer_times(coords, features):
    """Its table is the difference between a first call and one that reuses the table."""
    if not HAS_PEER:
        return NAN, NAN, NAN
    import spconv_triton
    import spconv_triton.pytorch as spconv

    spconv_triton.constants.SPCONV_ALLOW_TF32 = True
    channels, extent = features.shape[1], (coords.max(0) + 1).tolist()
    layer = spconv.SubMConv3d(channels, channels, 3, bias=False, indice_key="ready").to(features)
    indices = torch.tensor(coords, dtype=torch.int32, device=DEVICE)

    def first_call():
        return layer(spconv.SparseConvTensor(features, indices, extent[1:], extent[0]))

    ready = first_call().replace_feature(features)
    ahead, back = torch_times(
        lambda: layer(ready).features, [features, layer.weight], features.detach()
    )
    with torch.no_grad():
        return microseconds(first_call) - ahead, ahead, back


def time_convolution(coords, pairs, channels, dtype):
    grid = put(coords), (coords.max(0) + 1).tolist()

    def make_table():
        return gpu.build_table(grid, [3] * 3, [1] * 3, [1] * 3, [1] * 6, False, grid, [])[:2]

    host = [
        workloads.random(*shape).astype(dtype)
        for shape in ((len(coords), channels), (27, channels, channels))
    ]
    (x, kernel), table_and_order = map(put, host), make_table()
    leaves = [torch.tensor(array, device=DEVICE, requires_grad=True) for array in host]

    def forward():
        return gpu.convolve(x, kernel, table_and_order, 1, False, False, True, [])

    def backward():
        gpu.convolve(x, kernel, table_and_order, 1, True, True, True, [])
        gpu.correlate(x, kernel, table_and_order, x, 1, False, True)

    expected = baseline_conv(*leaves, pairs).detach().cpu().numpy()
    np.testing.assert_allclose(get(forward()), expected, rtol=0, atol=0.01 * np.abs(expected).max())
    baseline = torch_times(lambda: baseline_conv(*leaves, pairs), leaves, leaves[0].detach())
    ours, peer = (
        map(microseconds, (make_table, forward, backward)),
        peer_times(coords, leaves[0]),
    )
    table_time, ahead, back = ours
    return [
        table_time,
        ahead,
        back,
        baseline[0] / ahead,
        baseline[1] / back,
        peer[0] / table_time,
        peer[1] / ahead,
        peer[2] / back,
    ]


def convolutions():
    name, voxels = scan()
    torch.backends.cuda.matmul.allow_tf32 = True
    print_header(
        f"3x3x3 submanifold convolution on {name}, {len(voxels):,} voxels; times in microseconds",
        [
            "batch",
            "dtype",
            "C",
            "table",
            "forward",
            "backward",
            "x PyTorch forward",
            "x PyTorch backward",
            "x peer table",
            "x peer forward",
            "x peer backward",
        ],
    )
    for batch in (1, 8):
        coords = np.vstack([np.insert(voxels - voxels.min(0), 0, b, axis=1) for b in range(batch)])
        starts = len(voxels) * np.arange(batch)[:, None]
        pairs = [
            [torch.tensor((rows + starts).ravel(), device=DEVICE) for rows in pair]
            for pair in workloads.neighbour_pairs(voxels)
        ]
        for dtype, label in (("float16", "float16"), ("float32", "TF32")):
            for channels in (32,) if gpu.emulated else (32, 64, 128, 256):
                print_row(
                    [batch, label, channels, *time_convolution(coords, pairs, channels, dtype)]
                )


def time_attention(patches, heads, depth, patch_size, dtype):
    """PyTorch is given whole patches in order. Our times include bringing the rows into order."""
    sites = patches * patch_size
    qkv, order = workloads.random(sites, 3 * heads * depth).astype(dtype), np.arange(sites)
    np.random.default_rng(0).shuffle(order)
    ours = gpu.Attention(
        put(qkv), put(np.zeros((sites, 4), int)), put(order), heads, patch_size, True
    )
    results = ours.forward()
    parts = qkv[order].reshape(patches, patch_size, 3, heads, depth).transpose(2, 0, 3, 1, 4)
    # Its quick kernels take only heads of a multiple of 8.
    padded = np.pad(parts, [(0, 0)] * 4 + [(0, -depth % 8)])
    leaves = [torch.tensor(part, device=DEVICE, requires_grad=True) for part in padded]

    def peer():
        return torch.nn.functional.scaled_dot_product_attention(*leaves, scale=depth**-0.5)

    expected = peer().detach().cpu().numpy()[..., :depth].transpose(0, 2, 1, 3).reshape(sites, -1)
    bound = 0.01 * np.abs(expected).max()
    np.testing.assert_allclose(get(results[0])[order], expected, rtol=0, atol=bound)
    theirs = torch_times(peer, leaves, leaves[0].detach())
    ahead, back = (
        microseconds(ours.forward),
        microseconds(lambda: ours.backward(results, results[0])),
    )
    return [ahead, back, theirs[0] / ahead, theirs[1] / back]


def attention():
    patches, heads, patch_size = (2, 1, 32) if gpu.emulated else (80, 4, 1024)
    print_header(
        f"Attention of {heads} heads in {patches} patches of {patch_size}; times in microseconds",
        ["dtype", "head size", "forward", "backward", "x PyTorch forward", "x PyTorch backward"],
    )
    for dtype, label in (("float16", "float16"), ("float32", "TF32")):
        for depth in (16, 18, 32, 64):
            print_row([label, depth, *time_attention(patches, heads, depth, patch_size, dtype)])


def copies():
    rows, boxes = (64, 16) if gpu.emulated else (4_000_000, 16_000)
    source = torch.empty(rows * 64, device=DEVICE)
    target = torch.empty_like(source)
    bandwidth = 2 * source.nbytes / microseconds(lambda: target.copy_(source))
    joined, corners = gpu.Array([rows, 64], "float32"), put(workloads.boxes(boxes))
    halves, slices = ([gpu.Array([rows, 64 // n], "float32") for _ in range(n)] for n in (2, 16))
    print_header(
        "Bytes read and written, as a share of a copy's", ["op", "microseconds", "of copy"]
    )
    for name, size, call in [
        (
            f"concat, 2 x [{rows}, 32]",
            2 * source.nbytes,
            lambda: gpu.move_pieces(joined, halves, True),
        ),
        (
            f"unpack, [{rows}, 16, 4]",
            2 * source.nbytes,
            lambda: gpu.move_pieces(joined, slices, False),
        ),
        (
            f"IoU, {boxes} x {boxes}",
            4 * boxes**2,
            lambda: gpu.overlaps(corners, corners, "iou", False, None, 0),
        ),
    ]:
        elapsed = microseconds(call)
        print_row([name, elapsed, f"{size / elapsed / bandwidth:.0%}"])


if __name__ == "__main__":
    print("Emulated: these times mean nothing." if gpu.emulated else torch.cuda.get_device_name())
    gpu.stop_poisoning()
    convolutions()
    attention()
    copies()
