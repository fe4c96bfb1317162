"""Prints the emulator's counts on the real scans, as JSON. The suite `gpu_counts` runs this in a
process that has the fake GPU.
"""

import json

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.contenders.ours import unet_inputs, unet_model
from benchmarks.emulated_networks import (
    int8_beside_tf32,
    stream_counts,
    training_pass,
    transformer_streams,
)
from benchmarks.tables import Row, number
from tests.gpu.fake_gpu.counters import Counts, counts_of
from tests.gpu.fake_gpu.journal import on_gpu
from tf_sparse_ops._ops.grids.grid import sites_of
from tf_sparse_ops._ops.grids.table import table_to_target
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.plumbing.library import raw_ops

SCAN, SMALL_SCAN = "lidar_kitti_000000", "lidar_gicp_source"
# Each takes a kernel's counts, and its useful multiply-adds.
COLUMNS = {
    "work issued over useful": lambda counts, useful: f"{counts.multiply_adds / useful:.2f}",
    "global MB requested": lambda counts, _: f"{counts.global_bytes / 1e6:.0f}",
    "wavefronts over ideal": lambda counts, _: f"{counts.wavefronts_over_ideal:.2f}",
}


def one_layer() -> list[Row]:
    grid, _ = tso.voxelize(workloads.points(SCAN), None, workloads.voxel_size(SCAN))
    sites = sites_of(grid)
    table = table_to_target(sites, make_window((3, 3, 3), 1, "same", 1), sites)

    def costs(channels: int, dtype: tf.DType) -> tuple[Counts, Counts]:
        x = tf.cast(workloads.random(len(sites.coords), channels), dtype)
        kernel = tf.cast(workloads.random(27, channels, channels), dtype)
        return (
            counts_of(lambda: raw_ops.sparse_ops_sparse_conv(x, kernel, *table, [])),
            counts_of(lambda: raw_ops.sparse_ops_sparse_conv_kernel_grad(x, kernel, *table, x)),
        )

    rows = []
    cases = [("float16", tf.float16, channels) for channels in (16, 32, 64, 96, 128)]
    for name, dtype, channels in [*cases, ("TF32", tf.float32, 32)]:
        useful = workloads.conv_flops(workloads.voxels(SCAN), channels, channels) / 2
        both = costs(channels, dtype)
        row: Row = {"type": name, "C": channels}
        for column, format_count in COLUMNS.items():
            row[column] = " / ".join(format_count(counts, useful) for counts in both)
        rows.append(row | {"gradient's longest block": number(both[1].longest_block_over_mean)})
    return rows


def unet_work() -> list[Row]:
    rows = []
    for scan in workloads.available_scans():
        points, features = (values[0] for values in unet_inputs(workloads.points(scan)))
        grid, _ = tso.voxelize(points, tf.cast(features, tf.float16), workloads.voxel_size(scan))
        unet = tso.models.UNet(workloads.UNET_CHANNELS, dtype="mixed_float16")
        head = 2 * len(grid["coords"]) * workloads.UNET_CHANNELS[0] * workloads.UNET_CLASSES
        useful = (workloads.unet_flops(scan) - head) / 2
        issued = counts_of(lambda unet=unet, grid=grid: unet(grid)).multiply_adds
        rows.append({"scan": scan, "work issued over useful": number(issued / useful)})
    return rows


def unet_stream() -> list[Row]:
    model = unet_model(workloads.voxel_size(SCAN))
    inputs = on_gpu(unet_inputs(workloads.points(SCAN)))

    passes = {"forward, traced": tf.function(model), "forward, eager": model}
    passes["training, traced"] = training_pass(model)
    return [{"pass": name, **stream_counts(step, inputs)} for name, step in passes.items()]


def attention_layer() -> list[Row]:
    """One head on two samples, neither of which is a whole number of patches."""
    lengths, patch_size = (5000, 3000), 1024
    coords = np.repeat([[0, 0], [1, 0]], lengths, 0)
    sizes = {"heads": 1, "patch_size": patch_size, "is_sorted": True}

    def costs(depth: int, dtype: tf.DType) -> tuple[Counts, Counts]:
        qkv = tf.cast(workloads.random(len(coords), 3 * depth), dtype)
        given, results = (qkv, coords, np.arange(len(coords))), []
        attend, grad = raw_ops.sparse_ops_patch_attention, raw_ops.sparse_ops_patch_attention_grad
        forward = counts_of(lambda: results.extend(attend(*given, U=tf.float32, **sizes)))
        return forward, counts_of(lambda: grad(*given, *results, results[0], **sizes))

    rows = []
    for name, dtype in (("float16", tf.float16), ("TF32", tf.float32)):
        for depth in (16, 18):
            both, product = costs(depth, dtype), len(coords) * patch_size * depth
            row: Row = {"type": name, "head size": depth}
            for column, format_count in COLUMNS.items():
                # The forward pass needs two products, and the gradient five.
                cells = map(format_count, both, (2 * product, 5 * product))
                row[column] = " / ".join(cells)
            rows.append(row)
    return rows


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    tables = {
        "GPU stream": unet_stream(),
        "GPU layer": one_layer(),
        "GPU U-Net work": unet_work(),
        "GPU attention": attention_layer(),
        "GPU transformer streams": transformer_streams(SMALL_SCAN),
        "GPU int8": int8_beside_tf32(SMALL_SCAN),
    }
    print(json.dumps(tables))
