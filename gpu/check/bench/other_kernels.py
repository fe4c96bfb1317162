"""The kernels that are no matrix products, in float32."""

import numpy as np
import tfso_gpu as gpu
import torch
from arrays import put

from bench import scans
from bench.convolution import table_maker
from bench.timing import DEVICE, microseconds
from benchmarks import workloads
from benchmarks.tables import Table, duration, share

BATCH, CHANNELS = 8, 64


def _streaming_cases():
    """Each is a name, the matrices that it must read or write, and a call."""
    coords = scans.coords(BATCH)
    rows, grid = len(coords), (put(coords), [BATCH, -1, -1, -1])
    x, y, joined = (put(workloads.random(rows, CHANNELS)) for _ in range(3))
    halves, slices = (
        [gpu.Array([rows, CHANNELS // n], "float32") for _ in range(n)] for n in (2, 16)
    )
    ones = put(np.ones(CHANNELS, np.float32))
    table = table_maker(coords)()[0]
    return [
        ("Concat of 2", 2, lambda: gpu.move_pieces(joined, halves, True)),
        ("Unpack into 16", 2, lambda: gpu.move_pieces(joined, slices, False)),
        # The binding also sums the gradient's rows, as for a bias.
        ("batch norm and its gradient", 9, lambda: gpu.normalize(x, ones, ones, y, [])),
        ("layer norm and its gradient", 5, lambda: gpu.layer_norm(joined, ones, ones, 0.01, y)),
        ("GELU and its gradient", 5, lambda: gpu.gelu(x, joined)),
        ("global mean", 1, lambda: gpu.global_pool(x, grid, 1)),
        ("3x3x3 max pooling and its gradient", 5, lambda: gpu.pool(x, table, y, 0)),
    ]


def _streaming():
    source = torch.empty(len(scans.coords(BATCH)), CHANNELS, device=DEVICE).normal_()
    target, rows = torch.empty_like(source), []
    for name, matrices, call in _streaming_cases():
        times = microseconds(ours=call, copy=lambda: target.copy_(source))
        of_copy = matrices / 2 * times["copy"] / times["ours"]
        rows.append({"kernel": name, "µs": duration(times["ours"]), "of a copy": share(of_copy)})
    return Table("GPU kernels that stream", rows)


def _search_cases(batch):
    rng, one = np.random.default_rng(0), scans.points()
    count = batch * len(one)
    side_by_side = put(np.vstack([one + np.float32([200 * i, 0, 0]) for i in range(batch)]))
    clouds = [put(np.tile(one, (batch, 1))), put(np.arange(batch + 1) * len(one))]
    loss_inputs = [
        put(rng.dirichlet(np.ones(20), count).astype(np.float32)),
        put(rng.integers(0, 20, count)),
        put(np.ones(count, np.float32)),
    ]
    proposals = 16 if gpu.emulated else 4096
    boxes = [
        put(np.tile(workloads.car_boxes(proposals, 60, 1), (batch, 1, 1))),
        put(np.tile(workloads.scores(proposals), (batch, 1))),
        put(np.zeros((batch, proposals), np.int64)),
    ]
    sizes = [scans.VOXEL_SIZE] * 3
    return {
        "sites of the points": lambda: gpu.find_sites(side_by_side, [1, -1, -1, -1], sizes),
        "3x3x3 table": table_maker(scans.coords(batch)),
        "16 nearest neighbours": lambda: gpu.neighbors(clouds, clouds, 16, np.inf),
        "4,096 farthest points": lambda: gpu.farthest_points(clouds, min(4096, len(one))),
        "Lovász loss of 20 classes": lambda: gpu.lovasz(*loss_inputs),
        "rotated NMS of 4,096 boxes": lambda: gpu.nms(*boxes, 0.1, proposals),
    }


def _searches():
    one, many = (microseconds(**_search_cases(batch)) for batch in (1, BATCH))
    rows = [
        {"kernel": name, "1 scan, µs": duration(one[name]), "8 scans, µs": duration(many[name])}
        for name in one
    ]
    return Table("GPU kernels that search", rows)


def run():
    yield _streaming()
    yield _searches()
