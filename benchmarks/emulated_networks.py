"""The emulator's counts of the transformers, and of int8 models beside their float originals."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from benchmarks import workloads
from benchmarks.contenders.our_networks import network_model
from benchmarks.contenders.ours import quantized_despite_outliers, unet_inputs, unet_model
from benchmarks.tables import Row, number
from tests.gpu.fake_gpu.counters import counts_of
from tests.gpu.fake_gpu.journal import broken_op, on_gpu, recording

# What is queued, and what a convolution asks for, does not depend on the features' values. So these
# slow ops need not run.
_ROW_OPS = ("PatchAttention", "LayerNorm", "Gelu", "Rotary")
_CONVOLUTIONS = ("SparseConv", "QuantizedSparseConv")


def training_pass(model: Any) -> Callable[[Any], Any]:
    def train(inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = model(inputs, training=True)
        return tape.gradient(logits, model.trainable_weights)

    return tf.function(train)


def stream_counts(step: Callable[[Any], Any], inputs: Any) -> Row:
    with broken_op(*_ROW_OPS, *_CONVOLUTIONS):
        step(inputs)
        with recording() as journal:
            step(inputs)
    return {"stream operations": journal.stream_operations, "waits": len(journal.waits)}


def transformer_streams(scan: str) -> list[Row]:
    """The fake GPU has too little memory to train them on a large scan."""
    inputs, rows = on_gpu(unet_inputs(workloads.points(scan))), []
    for name in ("PointTransformerV3", "LitePT"):
        model = network_model(name, workloads.voxel_size(scan))
        for kind, step in (("forward", tf.function(model)), ("training", training_pass(model))):
            rows.append({"network": name, "pass": kind, **stream_counts(step, inputs)})
    return rows


def int8_beside_tf32(scan: str) -> list[Row]:
    size, rows = workloads.voxel_size(scan), []
    for name, make in {"U-Net": unet_model, "LitePT": lambda s: network_model("LitePT", s)}.items():
        with tf.device("/CPU:0"):
            inputs, model = unet_inputs(workloads.points(scan)), make(size)
            small = quantized_despite_outliers(model, inputs)
        inputs = on_gpu(inputs)
        for kind, step in (("TF32", tf.function(model)), ("int8", tf.function(small))):
            stream = stream_counts(step, inputs)
            with broken_op(*_ROW_OPS):
                counts = counts_of(lambda step=step, inputs=inputs: step(inputs))
            rows.append(
                {
                    "network": name,
                    "model": kind,
                    "stream operations": stream["stream operations"],
                    "million MMAs": number(counts.mmas / 1e6),
                    "global MB requested": number(counts.global_bytes / 1e6),
                }
            )
    return rows
