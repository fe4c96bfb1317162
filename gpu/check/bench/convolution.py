"""A 3x3x3 submanifold convolution, and its table."""

import importlib.util

import numpy as np
import tfso_gpu as gpu
import torch
from arrays import get, put

from bench import scans
from bench.timing import DEVICE, TYPES, leaf, microseconds, passes, require_agreement
from benchmarks import workloads
from benchmarks.tables import Table, duration, ratio

HAS_PEER = not gpu.emulated and importlib.util.find_spec("spconv_triton") is not None


def table_maker(coords):
    grid = put(coords), (coords.max(0) + 1).tolist()
    return lambda: gpu.build_table(grid, [3] * 3, [1] * 3, [1] * 3, [1] * 6, False, grid, [])[:2]


def _gather_multiply_scatter(features, kernel, pairs):
    output = features.new_zeros(len(features), kernel.shape[-1])
    for matrix, (rows, out_rows) in zip(kernel, pairs, strict=True):
        output.index_add_(0, out_rows, features.index_select(0, rows) @ matrix)
    return output


def _spconv_calls(coords, features, kernel, ours):
    """A first call, which builds the table, and the two passes on a table that is ready."""
    if not HAS_PEER:
        return None, None, None
    import spconv_triton
    import spconv_triton.pytorch as spconv

    spconv_triton.constants.SPCONV_ALLOW_TF32 = True
    channels, extent = features.shape[1], (coords.max(0) + 1).tolist()
    layer = spconv.SubMConv3d(channels, channels, 3, bias=False, indice_key="ready").to(features)
    layer.weight.data.copy_(kernel.detach().permute(2, 0, 1).reshape(layer.weight.shape))
    indices = torch.tensor(coords, dtype=torch.int32, device=DEVICE)

    def first_call():
        return layer(spconv.SparseConvTensor(features, indices, extent[1:], extent[0]))

    ready = first_call().replace_feature(features)
    require_agreement(ours, layer(ready).features)
    leaves = [features, layer.weight]
    return torch.no_grad()(first_call), *passes(
        lambda: layer(ready).features, leaves, features.detach()
    )


def _times(coords, pairs, channels, dtype):
    shapes = (len(coords), channels), (27, channels, channels)
    host = [workloads.random(*shape).astype(dtype) for shape in shapes]
    (features, kernel), leaves = map(put, host), list(map(leaf, host))
    make_table = table_maker(coords)
    table = make_table()

    def forward(table=table):
        return gpu.convolve(features, kernel, table, 1, False, False, True, [])

    def backward():
        gpu.convolve(features, kernel, table, 1, True, True, True, [])
        gpu.correlate(features, kernel, table, features, 1, False, True)

    def stock():
        return _gather_multiply_scatter(*leaves, pairs)

    output = get(forward())
    require_agreement(output, stock())
    stock_forward, stock_backward = passes(stock, leaves, leaves[0].detach())
    peer_first, peer_forward, peer_backward = _spconv_calls(coords, *leaves, output)
    return microseconds(
        first=lambda: forward(make_table()),
        forward=forward,
        backward=backward,
        stock_forward=stock_forward,
        stock_backward=stock_backward,
        peer_first=peer_first,
        peer_forward=peer_forward,
        peer_backward=peer_backward,
    )


def run():
    forward_rows, backward_rows = [], []
    for batch in (1, 8):
        coords, starts = scans.coords(batch), len(scans.voxels()) * np.arange(batch)[:, None]
        pairs = [
            [torch.tensor((rows + starts).ravel(), device=DEVICE) for rows in pair]
            for pair in workloads.neighbour_pairs(scans.voxels())
        ]
        for label, dtype in TYPES.items():
            for channels in (32,) if gpu.emulated else (32, 64, 128, 256):
                times = _times(coords, pairs, channels, dtype)
                case = {"scans": batch, "type": label, "C": channels}
                for name, rows in (("forward", forward_rows), ("backward", backward_rows)):
                    figures = {
                        "µs": duration(times[name]),
                        "x PyTorch": ratio(times[f"stock_{name}"] / times[name]),
                        "x spconv-triton": ratio(times[f"peer_{name}"] / times[name]),
                    }
                    rows.append(case | figures)
                forward_rows[-1] |= {
                    "with the table, µs": duration(times["first"]),
                    "then x spconv-triton": ratio(times["peer_first"] / times["first"]),
                }
    yield Table("GPU convolution's speed", forward_rows)
    yield Table("GPU gradients' speed", backward_rows)
