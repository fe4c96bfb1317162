"""Builds a sparse U-Net that labels each point of a cloud, trains it, tests it and exports it.

A cloud is a .npy file with rows of x, y, z and a label from 0 up. Points with a negative label are
seen but not scored. Without --train and --test, the script makes up its own scenes. For survey
files, `tso train` does all this and more.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from scenes import make_scene, turn

import tf_sparse_ops as tso

CHANNELS = (16, 32, 48, 64, 80, 96)
VIEWS = 5
UNLABELLED = -1

Cloud = dict[str, np.ndarray]  # "points" and "labels".


def load_clouds(path: Path) -> dict[str, Cloud]:
    clouds = {}
    for file in sorted(path.glob("*.npy")) if path.is_dir() else [path]:
        fields = tso.io.read(file)
        is_finite = np.isfinite(fields["points"]).all(1)
        labels = np.fmax(fields.get("column_3", np.full(len(is_finite), np.nan)), UNLABELLED)[
            is_finite
        ]
        if np.any(labels % 1 != 0) or np.all(labels == UNLABELLED):
            raise ValueError(
                f"{file} must have rows of x, y, z, label, with whole numbers as labels"
            )
        clouds[file.name] = {"points": fields["points"][is_finite], "labels": labels.astype(int)}
    if not clouds:
        raise ValueError(f"{path} has no .npy file")
    return clouds


def build_model(voxel_size: list[float], classes: int, steps: int) -> keras.Model:
    """From raw points `[B, P, 3]` to scores `[B, P, classes]`."""
    points = keras.Input((None, 3), dtype="float64", name="points")  # For map coordinates.
    grid, site = tso.layers.Voxelize(voxel_size, offsets=True)(points)
    # Crops differ a lot, so batch norm's statistics average over the last tenth of the training.
    grid = tso.models.UNet(CHANNELS, blocks=1, momentum=max(0.5, 1 - 10 / steps))(grid)
    return keras.Model(points, tso.layers.ToPoints()(tso.layers.Linear(classes)(grid), site))


def with_voting(model: keras.Model) -> keras.Model:
    """Averages the scores of several views, each turned against the voxels differently."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    views = [keras.ops.matmul(points, turn(2 * np.pi * view / VIEWS)) for view in range(VIEWS)]
    scores = model(keras.ops.concatenate(views, axis=0))
    return keras.Model(points, keras.layers.Average()(keras.ops.split(scores, VIEWS)))


def random_crops(clouds: list[Cloud], voxel_size: list[float], seed: int) -> tf.data.Dataset:
    """Batches of the points nearest a random one, turned, mirrored and shifted."""
    signature = {
        "points": tf.TensorSpec([None, 3], tf.float64),
        "labels": tf.TensorSpec([None], tf.int64),
    }
    scenes = tf.data.Dataset.from_generator(lambda: clouds, output_signature=signature).cache()
    steps = [
        tso.augment.Crop(12_000, shape="cylinder", center=True),
        tso.augment.Turn(),
        tso.augment.Flip(),
    ]
    crops = tso.augment.randomly(scenes.shuffle(len(clouds)).repeat(), steps, seed=seed)
    # A shift within the coarsest voxel moves the points against every level's lattice.
    coarsest = np.multiply(voxel_size, 2 ** len(CHANNELS))
    crops = crops.map(
        lambda c: (c["points"] + tf.random.uniform([3], dtype=tf.float64) * coarsest, c["labels"])
    )
    padding = np.float64(np.nan), np.int64(UNLABELLED)
    return crops.padded_batch(2, padding_values=padding).prefetch(2)


def draw(clouds: dict[str, Cloud], path: Path) -> None:
    figure = Figure(figsize=(11, 5 * len(clouds)), layout="constrained")
    for row, name in zip(figure.subplots(len(clouds), 2, squeeze=False), clouds, strict=True):
        cloud = clouds[name]
        colours = {"cmap": "tab10", "vmin": UNLABELLED, "vmax": UNLABELLED + 10}
        for panel, key in zip(row, ("predictions", "labels"), strict=True):
            panel.scatter(*cloud["points"].T[:2], s=3, c=cloud[key], linewidths=0, **colours)
            panel.set(title=f"{name}: {key}", aspect="equal")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="a .npy file, or a folder of them")
    parser.add_argument("--test", type=Path, help="likewise")
    parser.add_argument("--voxel-size", type=float, nargs=3, default=[1.5, 1.5, 0.5], help="x y z")
    parser.add_argument("--steps", type=int, help="default: 1000, or 400 on made-up scenes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"), help="default: out")
    args = parser.parse_args()
    if (args.train is None) != (args.test is None):
        parser.error("--train and --test go together")
    if args.steps is not None and args.steps < 1:
        parser.error(f"--steps must be at least 1, but is {args.steps}")
    try:
        training, testing = (
            load_clouds(path) if path else {f"scene{seed}": make_scene(seed) for seed in seeds}
            for path, seeds in ((args.train, range(8)), (args.test, range(8, 10)))
        )
    except (OSError, ValueError) as error:
        parser.error(str(error))

    keras.utils.set_random_seed(args.seed)
    steps = args.steps or (1000 if args.train else 400)
    classes = 1 + max(int(cloud["labels"].max()) for cloud in training.values())
    model = build_model(args.voxel_size, classes, steps)
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=UNLABELLED),
    )
    crops = random_crops(list(training.values()), args.voxel_size, args.seed)
    model.fit(crops, steps_per_epoch=steps, shuffle=False)

    halo = np.linalg.norm(tso.receptive_field(model))  # Enough for a view at any angle.
    model, errors = with_voting(model), []
    for name, cloud in testing.items():
        cloud["predictions"] = tso.predict_tiled(model, cloud["points"], halo=halo).argmax(1)
        is_wrong = cloud["predictions"] != cloud["labels"]
        errors.append(100 * is_wrong[cloud["labels"] != UNLABELLED].mean())
        print(f"{name}: error {errors[-1]:.2f}%")
    print(f"mean error {np.mean(errors):.2f}%")

    args.out.mkdir(parents=True, exist_ok=True)
    draw(testing, args.out / "segmentation.png")
    model.export(args.out / "saved_model", verbose=False)
    print(f"Drew {args.out / 'segmentation.png'}, and exported {args.out / 'saved_model'}")


if __name__ == "__main__":
    main()
