"""Prints the emulator's counts on the real scans, as JSON. The suite `gpu_counts` runs this in a
process that has the fake GPU.
"""

import json

import keras
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.contenders.ours import unet_inputs, unet_model
from benchmarks.tables import Row, number
from tests.gpu.fake_gpu.counters import Counts, counts_of
from tests.gpu.fake_gpu.journal import broken_op, on_gpu, recording
from tf_sparse_ops._ops.grids.grid import sites_of
from tf_sparse_ops._ops.grids.table import table_to_target
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.plumbing.library import raw_ops

SCAN = "lidar_kitti_000000"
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

    def train(inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = model(inputs, training=True)
        return tape.gradient(logits, model.trainable_weights)

    rows = []
    passes = {"forward, traced": tf.function(model), "forward, eager": model}
    for name, step in {**passes, "training, traced": tf.function(train)}.items():
        # What is queued does not depend on the features' values, so the products need not run.
        with broken_op("SparseConv"):
            step(inputs)
            with recording() as journal:
                step(inputs)
        counts = {"stream operations": journal.stream_operations, "waits": len(journal.waits)}
        rows.append({"pass": name, **counts})
    return rows


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    tables = {"GPU stream": unet_stream, "GPU layer": one_layer, "GPU U-Net work": unet_work}
    print(json.dumps({name: count() for name, count in tables.items()}))
