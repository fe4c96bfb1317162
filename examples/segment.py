"""Trains a sparse U-Net to label each point of a cloud, tests it, and exports it.

A cloud is a .npy file with rows of x, y, z and a label from 0 up. Points with a negative label are
seen but not scored. Without --train and --test, the script makes up its own scenes.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from scenes import make_scene, turn

import tf_sparse_ops as tso

CHANNELS = (16, 32, 48, 64, 80, 96)
CROPS, CROP_POINTS = 3, 6000
EPOCHS = 10
VIEWS = 5
UNLABELLED = -1

Clouds = dict[str, np.ndarray]


def load_clouds(path: Path) -> Clouds:
    """Reads one file, or a folder of them. Rows with a position that is not finite are left out."""
    clouds = {}
    for file in sorted(path.glob("*.npy")) if path.is_dir() else [path]:
        rows = np.load(file).astype(np.float64)
        if rows.ndim != 2 or rows.shape[1] != 4:
            raise ValueError(f"{file} must have rows of x, y, z, label, but has shape {rows.shape}")
        rows = rows[np.isfinite(rows[:, :3]).all(1)]
        rows[np.isnan(rows[:, 3]) | (rows[:, 3] < 0), 3] = UNLABELLED
        if np.any(rows[:, 3] % 1 != 0) or np.all(rows[:, 3] == UNLABELLED):
            raise ValueError(f"{file} must have points, with whole numbers as labels in column 4")
        clouds[file.name] = rows
    if not clouds:
        raise ValueError(f"{path} has no .npy file")
    return clouds


def build_model(voxel_size: list[float], classes: int, steps: int) -> keras.Model:
    """From raw points `[B, P, 3]` to scores `[B, P, classes]`."""
    # float32 cannot hold map coordinates.
    points = keras.Input((None, 3), dtype="float64", name="points")
    # A point's features are a constant 1, and its offset from the centre of its voxel.
    cells = keras.ops.divide(points, np.array(voxel_size))
    offsets = keras.ops.cast(cells - keras.ops.floor(cells), "float32") - 0.5
    features = keras.ops.pad(offsets, [(0, 0), (0, 0), (1, 0)], constant_values=1.0)

    grid, site = tso.layers.Voxelize(voxel_size)(points, features)
    # Crops differ a lot, so batch norm's statistics average over the last tenth of the training.
    grid = tso.models.UNet(CHANNELS, blocks=1, momentum=max(0.5, 1 - 10 / steps))(grid)
    grid = tso.layers.SubmanifoldConv(classes, 1)(grid)
    return keras.Model(points, tso.layers.ToPoints()(grid, site))


def with_voting(model: keras.Model) -> keras.Model:
    """Averages the scores of several views, each turned against the voxel grid differently."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    views = [keras.ops.matmul(points, turn(2 * np.pi * view / VIEWS)) for view in range(VIEWS)]
    scores = model(keras.ops.concatenate(views, axis=0))
    return keras.Model(points, keras.layers.Average()(keras.ops.split(scores, VIEWS)))


def random_crops(clouds: Clouds, voxel_size: list[float], seed: int) -> tf.data.Dataset:
    """Batches of the points nearest a random one, turned, mirrored and shifted at random."""
    rng, sources = np.random.default_rng(seed), list(clouds.values())

    def crops() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while True:
            rows = sources[rng.integers(len(sources))]
            points = rows[:, :3] - rows[rng.integers(len(rows)), :3]
            distances = points[:, 0] ** 2 + points[:, 1] ** 2
            nearest = np.argpartition(distances, min(CROP_POINTS, len(rows) - 1))[:CROP_POINTS]
            turned = points[nearest] @ turn(rng.uniform(0, 2 * np.pi))
            mirrored = turned * [1, rng.choice([-1, 1]), 1]
            # A shift within the coarsest cell moves the points against every level's grid.
            shift = rng.uniform(0, 2 ** len(CHANNELS), 3) * voxel_size
            yield mirrored + shift, rows[nearest, 3].astype(np.int32)

    signature = tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None], tf.int32)
    dataset = tf.data.Dataset.from_generator(crops, output_signature=signature)
    dataset = dataset.padded_batch(CROPS, padding_values=(np.float64(np.nan), UNLABELLED))
    return dataset.map(lambda x, y: (x, y, tf.cast(y != UNLABELLED, tf.float32))).prefetch(2)


def train(model: keras.Model, batches: tf.data.Dataset, steps: int) -> None:
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=UNLABELLED),
        weighted_metrics=["sparse_categorical_accuracy"],  # Padding has weight 0.
    )
    epochs = min(EPOCHS, steps)
    model.fit(batches, epochs=epochs, steps_per_epoch=steps // epochs, shuffle=False)


def draw(clouds: Clouds, predictions: Clouds, classes: int, path: Path) -> None:
    figure = Figure(figsize=(11, 5 * len(clouds)), layout="constrained")
    panels = figure.subplots(len(clouds), 2, squeeze=False)
    # The scale ends a little past the last class, which would otherwise be a pale yellow.
    colours = {"cmap": "viridis", "vmin": 0, "vmax": classes - 0.7}
    for row, (name, rows) in enumerate(clouds.items()):
        views = {"prediction": predictions[name], "truth": rows[:, 3]}
        for axis, (title, labels) in zip(panels[row], views.items(), strict=True):
            shown = labels != UNLABELLED
            x, y = (rows[shown, :2] - rows[:, :2].min(0)).T
            axis.scatter(x, y, s=3, c=labels[shown], linewidths=0, **colours)
            axis.set(title=f"{name}: {title}", aspect="equal")
    figure.savefig(path, dpi=110)


def export(model: keras.Model, points: np.ndarray, path: Path) -> None:
    model.export(path, verbose=False)
    reloaded = tf.saved_model.load(str(path))
    np.testing.assert_allclose(reloaded.serve(points), model(points), rtol=1e-5, atol=1e-5)
    print(f"Exported {path}; reloaded, it gives the live model's scores.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="a .npy file, or a folder of them")
    parser.add_argument("--test", type=Path, help="likewise")
    parser.add_argument(
        "--voxel-size",
        type=float,
        nargs=3,
        default=[1.5, 1.5, 0.5],
        metavar=("X", "Y", "Z"),
        help="default: 1.5 1.5 0.5, which suits aerial scans in metres",
    )
    parser.add_argument("--steps", type=int, help="default: 1000, or 400 on made-up scenes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"), help="default: out")
    args = parser.parse_args()
    if (args.train is None) != (args.test is None):
        parser.error("--train and --test go together")
    if args.steps is not None and args.steps < 1:
        parser.error(f"--steps must be at least 1, but is {args.steps}")

    if args.train:
        try:
            training, testing = load_clouds(args.train), load_clouds(args.test)
        except (OSError, ValueError) as error:
            parser.error(str(error))
    else:
        training = {f"scene{seed}": make_scene(seed) for seed in range(8)}
        testing = {f"scene{seed}": make_scene(seed) for seed in range(8, 10)}
    classes = 1 + int(max(rows[:, 3].max() for rows in training.values()))
    args.out.mkdir(parents=True, exist_ok=True)

    keras.utils.set_random_seed(args.seed)
    steps = args.steps or (1000 if args.train else 400)
    model = build_model(args.voxel_size, classes, steps)
    train(model, random_crops(training, args.voxel_size, args.seed), steps)
    model = with_voting(model)

    predictions, errors = {}, []
    for name, rows in testing.items():
        # The model is called directly, since `predict` would round a float64 array to float32.
        predictions[name] = np.argmax(model(rows[None, :, :3])[0], -1)
        scored = rows[:, 3] != UNLABELLED
        errors.append(100 * np.mean(predictions[name][scored] != rows[scored, 3]))
        print(f"{name}: error {errors[-1]:.2f}%")
    print(f"mean error {np.mean(errors):.2f}%")

    draw(testing, predictions, classes, args.out / "segmentation.png")
    print(f"Drew {args.out / 'segmentation.png'}")
    export(model, next(iter(testing.values()))[None, :, :3], args.out / "saved_model")


if __name__ == "__main__":
    main()
