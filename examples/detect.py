"""Trains a detector of cars, pedestrians and cyclists on LiDAR sweeps, tests it, and exports it.

--train and --test are folders in KITTI's layout, with velodyne/, label_2/ and calib/. Without them,
the script makes up its own streets.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from kitti import CLASSES, MIN_POINTS, Scene, read_folder
from matplotlib.figure import Figure
from scenes import turn
from streets import make_street

import tf_sparse_ops as tso

VOXEL_SIZE = (0.1, 0.1, 0.2)
BOUNDS = ([-80, -80, -3], [80, 80, 3])  # All round the sensor, so that it serves whole sweeps.
STEPS, STEPS_ON_STREETS = 5000, 1500
EPOCHS = 10
SHOWN_SCORE = 0.4


def as_dataset(scenes: list[Scene]) -> tf.data.Dataset:
    """The scenes differ in size, so they cannot be slices of one tensor."""
    signature = {
        name: tf.TensorSpec([None, *values.shape[1:]], values.dtype)
        for name, values in scenes[0].items()
    }
    return tf.data.Dataset.from_generator(lambda: iter(scenes), output_signature=signature).cache()


def in_batches(scenes: tf.data.Dataset) -> tf.data.Dataset:
    """Of one scene each. A larger batch would need padding, as docs/detection.md shows."""

    def inputs_and_labels(batch: dict) -> tuple:
        labels = {name: batch[name] for name in ("boxes", "classes", "ignored")}
        return (batch["points"], batch["features"]), labels

    return scenes.batch(1).map(inputs_and_labels).prefetch(2)


def trained_detector(scenes: list[Scene], steps: int, seed: int) -> keras.Model:
    keras.utils.set_random_seed(seed)
    model = tso.models.Detector(len(CLASSES), VOXEL_SIZE, BOUNDS, momentum=0.98)
    moves = [
        tso.augment.Flip("y"),
        # Only the view ahead is labelled, and this teaches the view behind.
        tso.augment.Flip("x", probability=0.3),
        tso.augment.Turn(np.pi / 4),
        tso.augment.Scale(0.92, 1.08),
    ]
    endless = as_dataset(scenes).shuffle(len(scenes), seed).repeat()

    def with_pasted(count: int) -> tf.data.Dataset:
        paste = tso.augment.Paste(scenes, count, min_points=MIN_POINTS)
        return tso.augment.randomly(endless, [paste, *moves], seed + count)

    # Crowded scenes teach most. Ending on nearly real ones unlearns that objects are everywhere.
    crowded_steps = round(0.85 * steps)
    batches = in_batches(with_pasted(40).take(crowded_steps).concatenate(with_pasted(4)))
    warmup = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        1e-3, steps - warmup, warmup_target=6e-3, warmup_steps=warmup
    )
    model.compile(keras.optimizers.AdamW(rate, weight_decay=0.05, beta_2=0.99))
    epochs = min(EPOCHS, steps)
    model.fit(batches, epochs=epochs, steps_per_epoch=steps // epochs, shuffle=False)
    return model


def print_precision(model: keras.Model, scenes: list[Scene]) -> None:
    metrics = {
        f"{view} {iou}": tso.metrics.AveragePrecision(len(CLASSES), iou, volumes=view == "3-D")
        for view in ("bird's-eye", "3-D")
        for iou in (0.5, 0.7)
    }
    for inputs, labels in in_batches(as_dataset(scenes)):
        found = model(inputs)
        for metric in metrics.values():
            metric.update_state(labels, found)
    print(f"{'AP at IoU':<12}" + "".join(f"{name:>16}" for name in metrics))
    for index, name in enumerate(CLASSES):
        values = [float(metric.per_class()[index]) for metric in metrics.values()]
        cells = ["none labelled" if np.isnan(value) else f"{value:.3f}" for value in values]
        print(f"{name:<12}" + "".join(f"{cell:>16}" for cell in cells))


def outline(box: np.ndarray) -> np.ndarray:
    """x and y of a path around a box, which starts with a stroke from its centre to its front."""
    path = np.array([(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (1, -1), (1, 0)]) * box[3:5] / 2
    return (path @ turn(box[6])[:2, :2] + box[:2]).T


def draw(model: keras.Model, scene: Scene, path: Path) -> None:
    found = {name: values[0].numpy() for name, values in model(inputs_of(scene)).items()}
    figure = Figure(figsize=(12, 9), layout="constrained")
    axis = figure.subplots()
    axis.scatter(*scene["points"][:, :2].T, s=1, c="0.6", linewidths=0)
    groups = {
        "labelled": (scene["boxes"][~scene["ignored"]], "black"),
        "ignored": (scene["boxes"][scene["ignored"]], "tan"),
    }
    for index, name in enumerate(CLASSES):
        is_shown = (found["classes"] == index) & (found["scores"] > SHOWN_SCORE)
        groups[f"{name}, found"] = found["boxes"][is_shown], f"C{index}"
    for label, (boxes, colour) in groups.items():
        axis.plot([], [], color=colour, label=label)
        for box in boxes:
            axis.plot(*outline(box), color=colour, linewidth=1)
    axis.set(aspect="equal", xlabel="x, metres", ylabel="y, metres")
    axis.legend()
    figure.savefig(path, dpi=110)


def inputs_of(scene: Scene) -> list[np.ndarray]:
    return [scene["points"][None], scene["features"][None]]


def export(model: keras.Model, scene: Scene, folder: Path) -> None:
    model.save(folder / "detector.keras")
    model.export(folder / "saved_model", verbose=False)
    reloaded = tf.saved_model.load(str(folder / "saved_model"))
    served, live = reloaded.serve(inputs_of(scene)), model(inputs_of(scene))
    np.testing.assert_allclose(served["scores"], live["scores"], atol=1e-3)
    print(f"Exported {folder / 'saved_model'}; reloaded, it gives the live model's scores.")
    model.export(folder / "detector.onnx", format="onnx")  # For examples/detect.cc.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="a folder in KITTI's layout")
    parser.add_argument("--test", type=Path, help="likewise")
    parser.add_argument(
        "--steps", type=int, help=f"default: {STEPS}, or {STEPS_ON_STREETS} on made-up streets"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"), help="default: out")
    args = parser.parse_args()
    if (args.train is None) != (args.test is None):
        parser.error("--train and --test go together")
    if args.steps is not None and args.steps < 1:
        parser.error(f"--steps must be at least 1, but is {args.steps}")

    if args.train:
        try:
            training, testing = read_folder(args.train), read_folder(args.test)
        except (OSError, ValueError) as error:
            parser.error(str(error))
    else:
        training, testing = (
            [make_street(seed) for seed in seeds] for seeds in (range(30), range(30, 40))
        )
    args.out.mkdir(parents=True, exist_ok=True)

    steps = args.steps or (STEPS if args.train else STEPS_ON_STREETS)
    model = trained_detector(training, steps, args.seed)
    print_precision(model, testing)
    draw(model, testing[0], args.out / "detections.png")
    print(f"Drew {args.out / 'detections.png'}")
    export(model, testing[0], args.out)


if __name__ == "__main__":
    main()
