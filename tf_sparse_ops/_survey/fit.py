"""Trains a model in steps, and can stop and go on without changing the result."""

import contextlib
import os
import signal
import threading
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._survey.classify import progress_bar
from tf_sparse_ops._survey.crops import Crops
from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.losses import LovaszSoftmax
from tf_sparse_ops.models.segmenter import Segmenter

LEARNING_RATE, FINE_TUNING_RATE = 1e-2, 3e-3
_WEIGHT_DECAY = 0.05
_LARGEST_CLASS_WEIGHT = 10  # Beside the commonest class's 1.
_SECONDS_BETWEEN_CHECKPOINTS = 30


class Checkpoint:
    """Every variable and the next step, in one file. `recipe` tells one training from another."""

    def __init__(self, path: Path, recipe: str) -> None:
        self.path, self._recipe = path, recipe

    def problems(self) -> list[str]:
        if zipfile.is_zipfile(self.path):
            with zipfile.ZipFile(self.path) as saved:
                if "recipe.npy" in saved.namelist():
                    return []
        in_the_way = f"{self.path} is no checkpoint, and is not replaced. Choose another --out."
        return [in_the_way] if os.path.lexists(self.path) else []

    def save(self, variables: Sequence[Any], step: int) -> None:
        with replacing(self.path) as unfinished:
            np.savez(unfinished, *[v.numpy() for v in variables], recipe=self._recipe, step=step)

    def restore(self, variables: Sequence[Any]) -> int:
        """Returns the step to go on from."""
        if not self.path.exists():
            return 0
        with np.load(self.path) as saved:
            if saved["recipe"] != self._recipe:
                print(f"Starting anew, since {self.path} is from other files or settings.")
                return 0
            for index, variable in enumerate(variables):
                variable.assign(saved[f"arr_{index}"])
            print(f"Resuming at step {saved['step']}.")
            return int(saved["step"])


def fit(
    model: Segmenter,
    crops: Crops,
    counts: Sequence[int],
    steps: int,
    highest_rate: float,
    checkpoint: Checkpoint,
) -> None:
    """On Ctrl-C it finishes its step, saves the checkpoint, and raises `KeyboardInterrupt`."""
    warmup = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=highest_rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(rate, _WEIGHT_DECAY)
    optimizer.build(model.trainable_weights)
    variables = [*model.weights, *optimizer.variables]
    first_step = checkpoint.restore(variables)
    train_step = _step_function(model, optimizer, np.array(counts))

    progress, saved_at = progress_bar(steps, "step"), time.monotonic()
    with _deferred_interrupt() as interrupted:
        for step in range(first_step, steps):
            progress.update(step + 1, [("loss", float(train_step(*crops.batch(step, model))))])
            must_stop = interrupted.is_set()
            is_due = time.monotonic() > saved_at + _SECONDS_BETWEEN_CHECKPOINTS
            if must_stop or is_due or step + 1 == steps:
                checkpoint.save(variables, step + 1)
                saved_at = time.monotonic()
            if must_stop:
                print(f"\nSaved the state after step {step + 1}.")
                raise KeyboardInterrupt


def _step_function(model: Segmenter, optimizer: Any, counts: np.ndarray) -> Callable[..., Any]:
    weights = np.minimum(np.sqrt(counts.max() / counts), _LARGEST_CLASS_WEIGHT)
    weights = np.array([0, *weights], np.float32)  # The first is for points with no label.
    lovasz = LovaszSoftmax(from_logits=True, ignore_class=UNLABELLED)

    @tf.function(input_signature=[*model.export_signature(), tf.TensorSpec([None, None], tf.int64)])
    def train_step(points: tf.Tensor, features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = model([points, features], training=True)
            errors = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(labels, 0), logits)
            shares = tf.gather(weights, labels + 1)
            loss = tf.reduce_sum(errors * shares) / tf.reduce_sum(shares) + lovasz(labels, logits)
        optimizer.apply(tape.gradient(loss, model.trainable_weights))
        return loss

    return train_step


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C in the middle of a step could leave only some of the weights updated."""
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
